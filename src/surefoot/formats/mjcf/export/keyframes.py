"""Write the keyframes."""

from surefoot.formats.mjcf.export.document import Document, unless


def add_keyframes(document: Document) -> None:
    model = document.model
    count = sum(kind != "history" for kind in model.act_kinds)  # the entries that MuJoCo's act has
    for k, name in enumerate(model.keyframe_names):
        if model.keyframe_act[k, count:].any():
            document.lose("the past controls and the yielded springs of keyframes", name)
        mocap = model.keyframe_mocap[k]
        document.add(
            "keyframe",
            "key",
            name=name,
            qpos=model.keyframe_q[k] if model.nq else None,
            qvel=unless(model.keyframe_v[k]),
            ctrl=model.keyframe_ctrl[k] if model.nu else None,
            act=unless(model.keyframe_act[k, :count]),
            **{"mpos": mocap[:, :3], "mquat": mocap[:, 3:]} if model.nmocap else {},
        )

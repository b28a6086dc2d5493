"""Write the keyframes."""

from surefoot.formats.mjcf.export.document import Document, unless


def add_keyframes(document: Document) -> None:
    model = document.model
    for k, name in enumerate(model.keyframe_names):
        if model.keyframe_act[k, model.na - model.nplastic :].any():
            document.lose("how far springs have yielded, in keyframes", name)
        mocap = model.keyframe_mocap[k]
        document.add(
            "keyframe",
            "key",
            name=name,
            qpos=model.keyframe_q[k] if model.nq else None,
            qvel=unless(model.keyframe_v[k]),
            ctrl=unless(model.keyframe_ctrl[k]),
            act=unless(model.keyframe_act[k, : model.na - model.nplastic]),
            **{"mpos": mocap[:, :3], "mquat": mocap[:, 3:]} if model.nmocap else {},
        )

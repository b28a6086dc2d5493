"""MJCF's names, sorted by what they can do to a motion, and the check for misspelt ones."""

from surefoot.formats.mjcf.parse.attributes import error_at
from surefoot.formats.xml.spelling import misspellings, near_miss
from surefoot.formats.xml.tree import Element


def words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# What cannot change a motion: looks, users' data, and the sizes of MuJoCo's buffers.
INERT_TAGS = words("visual statistic size custom texture skin lengthrange extension model")
INERT = words(
    "name rgba material group user castshadow width texturedir usethread normal "
    "texcoord facetexcoord smoothnormal content_type saveinertial savecanonical savecompiled "
    "energy fwdinv simple lengthrange magnetic apirate conflict passthrough "
    "cranklength input nsample interp actdim velrange ffrange"
)
# What tunes MuJoCo's solver and its soft constraints. `strict` lets these pass.
TUNING = words(
    "integrator solver iterations tolerance ls_iterations ls_tolerance noslip_iterations "
    "noslip_tolerance ccd_iterations ccd_tolerance mpr_iterations mpr_tolerance sdf_iterations "
    "sdf_initpoints sleep_tolerance sleep cone impratio jacobian warmstart eulerdamp midphase "
    "nativeccd multiccd island autoreset invdiscrete sensor sensornoise noise margin gap solmix "
    "solref solimp solreflimit solimplimit solreffriction solimpfriction torquescale "
    "fuse convexhull time o_margin o_solref o_solimp diagexact ipc "
    "primalnoslip speculative actearly"
)
ACTUATORS = words(
    "general motor position velocity intvelocity damper cylinder muscle adhesion orientation pid "
    "dcmotor"
)
EQUALITIES = words("joint tendon connect weld flex flexvert flexstrain distance")
GENERATORS = words("composite flexcomp")  # they make parts with new names

_POSE = "pos quat axisangle euler xyaxes zaxis"
_SCALAR = "class range limited stiffness damping frictionloss armature springyield "
_SCALAR += "actuatorfrcrange actuatorfrclimited"
_DRIVE = "class joint jointinparent tendon site gear ctrlrange ctrllimited forcerange "
_DRIVE += "forcelimited armature damping delay refsite cranksite slidersite body"
_SERVO, _STATE = "kp kv dampratio inheritrange", "actrange actlimited"
_IN_BODY = "body joint freejoint geom inertial frame replicate composite flexcomp attach plugin"
# The attributes and the children that change the physics. "a/b" is a <b> only within an <a>.
_PHYSICAL = {
    "mujoco": ("", "compiler option default asset worldbody deformable contact tendon equality "
               "actuator keyframe"),
    "compiler": ("angle eulerseq autolimits inertiafromgeom inertiagrouprange boundmass "
                 "boundinertia balanceinertia settotalmass fitaabb meshdir assetdir alignfree "
                 "fusestatic", ""),
    "option": ("timestep gravity density viscosity wind fricmix o_friction actuatorgroupdisable",
               "flag"),
    "flag": ("contact constraint equality limit frictionloss spring damper gravity actuation "
             "clampctrl filterparent override", ""),
    "default": ("class", f"default joint geom mesh pair tendon equality {' '.join(ACTUATORS)}"),
    "default/tendon": (f"{_SCALAR} springlength", ""),
    "default/equality": ("active", ""),
    "asset": ("", "mesh hfield model"),
    "attach": ("model body frame prefix", ""),
    "mesh": ("class file vertex face scale refpos refquat inertia maxhullvert", ""),
    "hfield": ("file size nrow ncol elevation", ""),
    "worldbody": ("", _IN_BODY),
    "body": (f"{_POSE} childclass gravcomp mocap", _IN_BODY),
    "frame": (f"{_POSE} childclass scale massscale scaling", _IN_BODY),
    "replicate": ("count offset euler childclass", _IN_BODY),
    "inertial": (f"{_POSE} mass diaginertia fullinertia", ""),
    "joint": (f"{_SCALAR} type pos axis ref springref springdamper actuatorgravcomp", ""),
    "geom": (f"{_POSE} class type size fromto mesh hfield fitscale mass density shellinertia "
             "fluidshape fluidcoef "
             "contype conaffinity condim priority friction adhesion surfacevel", ""),
    "site": (f"{_POSE} class fromto", ""),
    "deformable": ("", "flex"),
    "contact": ("", "pair exclude"),
    "pair": ("class geom1 geom2 condim friction adhesion", ""),
    "tendon": ("", "fixed spatial"),
    "fixed": (f"{_SCALAR} springlength", "joint"),
    "fixed/joint": ("joint coef", ""),
    "spatial": (f"{_SCALAR} springlength", "site geom pulley"),
    "spatial/site": ("site capstan", ""),
    "spatial/geom": ("geom sidesite turns capstan", ""),
    "spatial/pulley": ("divisor", ""),
    "equality": ("", " ".join(EQUALITIES)),
    "equality/joint": ("class active joint1 joint2 polycoef", ""),
    "equality/tendon": ("class active tendon1 tendon2 polycoef", ""),
    "connect": ("class active body1 body2 site1 site2 anchor", ""),
    "weld": ("class active body1 body2 site1 site2 anchor relpose", ""),
    "actuator": ("", f"{' '.join(ACTUATORS)} plugin"),
    "general": (f"{_DRIVE} {_STATE} dyntype gaintype biastype dynprm gainprm biasprm inheritrange",
                ""),
    "motor": (_DRIVE, ""),
    "position": (f"{_DRIVE} {_SERVO} timeconst", ""),
    "velocity": (f"{_DRIVE} kv", ""),
    "intvelocity": (f"{_DRIVE} {_SERVO} {_STATE}", ""),
    "damper": (f"{_DRIVE} kv", ""),
    "cylinder": (f"{_DRIVE} area diameter bias timeconst", ""),
    "muscle": (f"{_DRIVE} timeconst tausmooth range force scale lmin lmax vmax fpmax fvmax", ""),
    "adhesion": (f"{_DRIVE} gain", ""),
    "orientation": (f"{_DRIVE} {_SERVO}", ""),
    "pid": (f"{_DRIVE} {_SERVO} ki imax slewmax posrange", ""),
    "dcmotor": (f"{_DRIVE} resistance motorconst nominal saturation inductance cogging controller "
                "thermal lugre", ""),
    "keyframe": ("", "key"),
    "key": ("qpos qvel ctrl act mpos mquat", ""),
}  # fmt: skip
_TURNS = "quat axisangle euler xyaxes zaxis fromto"
_PLACE = {
    "pos": "xyz position translation origin pose x y z",
    "euler": "rpy rot rotation orientation angles roll pitch yaw",
    "quat": "quaternion quat_xyzw quat_wxyz wxyz xyzw",
}
_MOTOR = {"kv": "kd", "forcerange": "effort max_force max_torque", "ctrlrange": "range limit"}
# What URDF and other formats call an attribute or a child.
_OTHER_NAMES = {
    "option": {"timestep": "dt step time_step"},
    "mesh": {"file": "filename", "scale": "size"},
    "body": {**_PLACE, "inertial": "mass inertia com"},
    "geom": {**_PLACE, "size": "radius length", "friction": "mu", "mass": "weight"},
    "joint": {
        "pos": "position origin anchor",
        "axis": "xyz direction",
        "range": "limit limits lower upper min max",
        "limited": "limit",
        "damping": "dynamics",
        "frictionloss": "friction",
        "stiffness": "spring",
        "actuatorfrcrange": "effort",
    },
    **dict.fromkeys(("frame", "inertial", "site"), _PLACE),
    **dict.fromkeys(ACTUATORS, _MOTOR),
}
PHYSICAL_TAGS = {tag for _, children in _PHYSICAL.values() for tag in words(children)}
_TAGS = {*PHYSICAL_TAGS, *INERT_TAGS, "site", "light"}
_KNOWN = {*INERT, *TUNING, *(name for names, _ in _PHYSICAL.values() for name in words(names))}


def refuse_misspellings(root: Element) -> None:
    """Raise for the first misspelt name. The content of an unknown element is not checked."""
    pending = [(root, "")]
    while pending:
        element, above = pending.pop()
        names, tags = _physical(above, element.tag)
        others = _OTHER_NAMES.get(element.tag, {})
        if element.attributes.keys() & words(_TURNS):  # one orientation is enough
            others = {**others, "euler": "", "quat": ""}
        pending += [(child, element.tag) for child in element.children if child.tag in _TAGS]
        strangers = [child for child in element.children if child.tag not in _TAGS]
        present = {child.tag for child in element.children}
        for child in strangers:
            if (right := near_miss(child.tag, [*tags, "include"])) and (
                right not in present or _is_written_like(child, _physical(element.tag, right))
            ):
                raise error_at(child, f"unknown element; did you mean <{right}>?")
        named, strangers = (tag for tag in tags if tag in others), strangers if others else []
        for found in misspellings(element, names, named, strangers, others, _KNOWN):
            raise error_at(*found)


def _physical(above: str, tag: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    names, tags = _PHYSICAL.get(f"{above}/{tag}") or _PHYSICAL.get(tag, ("", ""))
    return words(names), words(tags)


def _is_written_like(element: Element, physical: tuple[tuple[str, ...], tuple[str, ...]]) -> bool:
    """Whether an unknown element has an attribute or a child of the one that it resembles.

    Most elements can repeat, so one may be misspelt although another is spelt right.
    """
    names, tags = physical
    has_child = any(child.tag in tags for child in element.children)
    return has_child or any(name in names for name in element.attributes)

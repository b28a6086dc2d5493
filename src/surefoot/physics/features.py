"""What a model needs of the step. Code for anything else is left out of its kernels."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from surefoot.checks import Integers
from surefoot.model.parameters import PARAMETERS
from surefoot.physics.collision.flush import flush_faces
from surefoot.physics.layout import BODY_CONSTRAINTS, Layout

# Shapes of one family share their code for touching one another. A capsule's core is a thin box.
_FAMILIES = {"capsule": "box", "cylinder": "curved", "ellipsoid": "curved"}
_SOFT = "shape", "pair", "joint_limit", "tendon_limit", "constraint"
_ANISOTROPIES = [name for name in PARAMETERS if name.endswith("_anisotropy")]
# Every parameter of a passive force defaults to zero, so these include all that act on tendons.
_TENDON_FORCES = [
    name.removeprefix("tendon_")
    for name, table in PARAMETERS.items()
    if table.rows == "ntendon" and table.default == 0
]


@dataclass(frozen=True)
class Features:
    joint_types: frozenset[str]
    has_ellipsoids: bool = False
    families: frozenset[str] = frozenset()  # of the shapes that touch more than static planes
    has_springs: bool = False
    bounces: bool = False
    has_rows: bool = False  # constraints, tendons that pull, or limits on ball joints
    has_solref: bool = False  # somewhere, MuJoCo's law takes the place of the default one
    has_solimp_powers: bool = False  # other than the usual 2
    constraint_types: frozenset[str] = frozenset()
    has_gravity_compensation: bool = False
    has_pairs: bool = False  # named pairs of shapes, with their own material
    has_spin_friction: bool = False  # torsional or rolling
    has_rays: bool = False
    has_hulls_on_planes: bool = False
    has_seams: bool = False  # between flush boxes
    sensor_types: frozenset[str] = frozenset()
    has_variants: bool = False  # each world chooses its shapes' geometries
    transmissions: frozenset[str] = frozenset()  # see `Layout.transmission_kinds`
    drives: frozenset[tuple[str, str]] = frozenset()  # the `actuator_groups` besides servos
    has_muscle_dynamics: bool = False
    has_leads: bool = False
    has_delays: bool = False
    has_shared_limits: bool = False  # on the force of several actuators together
    has_curves_or_backlash: bool = False  # servos with a torque-speed curve or backlash
    has_spans: bool = False  # of spatial tendons
    has_wraps: bool = False
    has_spools: bool = False
    longest_chain: int = 0  # the most wraps in one span, if any has several
    has_tendon_armature: bool = False
    compresses_rows: bool = False  # see `solver/compression.py`
    nonlinear_springs: frozenset[str] = frozenset()  # "joint" or "tendon"
    plastic_springs: frozenset[str] = frozenset()  # likewise
    has_anisotropy: bool = False  # of friction
    has_belts: bool = False  # surfaces with a velocity of their own
    has_adhesion: bool = False  # of materials
    has_adhesion_actuators: bool = False  # actuators on bodies
    has_friction_mixes: bool = False  # rules other than taking the greater of two
    has_softness_in_series: bool = False
    has_fluid_boxes: bool = False
    has_fluid_ellipsoids: bool = False
    lagging_types: frozenset[str] = frozenset()  # of the sensors with a history
    has_tracking_cameras: bool = False  # a sensor is on a camera that is not fixed to its body
    measured_families: frozenset[str] = frozenset()  # of what sensors measure the distance of
    deformables: frozenset[str] = frozenset()  # the types of deformable
    met_shapes: frozenset[str] = frozenset()  # the rarer types that cloth and solids may touch
    has_soil: bool = False

    @staticmethod
    def of(layout: Layout) -> "Features":
        model = layout.model
        has_curve = layout.uses("actuator_corner_speed", np.inf)
        return Features(
            joint_types=frozenset(model.joint_types + ("mocap",) * model.nmocap),
            has_ellipsoids="ellipsoid" in model.shape_types,
            families=_families(model.shape_types[shape] for shape in layout.paired_shapes),
            has_springs=model.nspring > 0,
            bounces=bool(layout.uses("shape_restitution").any()),
            has_rows=_has_rows(layout),
            has_solref=any(getattr(model, f"{owner}_solref").any() for owner in _SOFT),
            has_solimp_powers=any(
                (getattr(model, f"{owner}_solimp")[:, 4] != 2).any() for owner in _SOFT
            ),
            constraint_types=frozenset(model.constraint_types),
            has_gravity_compensation=bool(layout.uses("body_gravity_compensation").any()),
            has_pairs=model.npair > 0,
            has_spin_friction=_has_spin_friction(layout),
            has_rays=len(model.ray_origins) > 0,
            has_hulls_on_planes=any(
                model.shape_types[shape] == "hull" for shape in layout.plane_pairs[:, 1]
            ),
            has_seams=len(flush_faces(layout)) > 0,
            sensor_types=frozenset(model.sensor_types),
            has_variants=bool(layout.uses("shape_geometry").any()),
            transmissions=frozenset(layout.transmission_kinds.tolist()) - {""},
            drives=frozenset(key for key in layout.actuator_groups() if key[0] != "servos"),
            has_muscle_dynamics="muscle" in model.actuator_dynamics,
            has_leads=bool(model.actuator_lead.any()),
            has_delays=bool(model.actuator_history.any()),
            has_shared_limits=_has_shared_limits(layout),
            has_curves_or_backlash=bool((layout.uses("actuator_backlash") | has_curve).any()),
            has_spans=model.nspan > 0,
            has_wraps=bool((model.span_wrap >= 0).any()),
            has_spools=bool((model.span_spool >= 0).any()),
            longest_chain=int(model.span_idlers.max()) + 1 if model.nidler else 0,
            has_tendon_armature=bool(layout.uses("tendon_armature").any()),
            compresses_rows=model.nspan > 0 and model.ntendon > model.nv,
            plastic_springs=frozenset(
                owner for owner in ("joint", "tendon") if getattr(model, f"{owner}_plastic").any()
            ),
            nonlinear_springs=frozenset(
                owner for owner in ("joint", "tendon") if len(nonlinear_scalars(layout, owner))
            ),
            has_anisotropy=any(layout.uses(name, 1.0).any() for name in _ANISOTROPIES),
            has_belts=any(layout.uses(f"shape_surface_{x}").any() for x in ("velocity", "spin")),
            has_adhesion=layout.has_sticky_materials,
            has_adhesion_actuators="body" in model.actuator_transmission,
            has_friction_mixes=any(rule != "max" for rule in model.shape_fricmix),
            has_softness_in_series=bool(model.shape_in_series.any()),
            has_fluid_boxes=len(layout.in_fluid[0]) > 0,
            has_fluid_ellipsoids=len(layout.in_fluid[1]) > 0,
            lagging_types=frozenset(
                model.sensor_types[k] for k in np.flatnonzero(model.sensor_history)
            ),
            has_tracking_cameras=any(
                model.camera_mode[k] != "fixed" for k in model.site_camera if k >= 0
            ),
            measured_families=_measured_families(layout),
            deformables=frozenset(model.deformable_types),
            met_shapes=frozenset(model.shape_types if layout.is_of_mesh.any() else ())
            & {"ellipsoid", "hull", "mesh", "heightfield"},
            has_soil=model.nsoil > 0,
        )

    @property
    def is_coupled(self) -> bool:
        """Whether a force can join two moving rigid bodies."""
        return bool(self.families) or self.has_springs or "cable" in self.deformables

    @property
    def joins_bodies(self) -> bool:
        """Whether there is a connect or a weld."""
        return not self.constraint_types.isdisjoint(BODY_CONSTRAINTS)

    @property
    def has_meshes(self) -> bool:
        """Cloth or solids."""
        return not self.deformables <= {"cable"}

    @property
    def has_turning_servos(self) -> bool:
        """Whether an actuator's length may repeat after a turn."""
        return "ball" in self.joint_types or "reference" in self.transmissions

    @property
    def has_surfaces(self) -> bool:
        """Height fields, meshes, or planes that move."""
        return "plane" in self.families or self.has_ridges

    @property
    def has_ridges(self) -> bool:
        return not self.families.isdisjoint({"heightfield", "mesh"})

    @property
    def has_only_spheres(self) -> bool:
        return self.families <= {"sphere", "plane", "heightfield", "mesh"}


def nonlinear_scalars(layout: Layout, owner: str) -> Integers:
    """The dofs or tendons whose spring or damper is not linear."""
    found = layout.scalars_using(owner, "stiffness_polynomial", "damping_polynomial")
    found = np.union1d(found, np.flatnonzero(getattr(layout.model, f"{owner}_plastic")))
    if owner == "tendon":
        goes_slack = layout.uses("tendon_slack") | (layout.model.tendon_cable > 0)
        found = np.union1d(found, np.flatnonzero(goes_slack))
    return found


def _has_rows(layout: Layout) -> bool:
    return bool(
        layout.model.nconstraint
        or len(layout.limited_balls)
        or len(nonlinear_scalars(layout, "tendon"))
        or any(owner == "tendon" for _, owner in layout.actuator_groups())
        or len(layout.scalars_using("tendon", *_TENDON_FORCES))
        or len(layout.scalars_using("tendon", "lower", "upper", unused=np.inf))
    )


def _families(shape_types: Iterable[str]) -> frozenset[str]:
    return frozenset(_FAMILIES.get(kind, kind) for kind in shape_types)


def _measured_families(layout: Layout) -> frozenset[str]:
    model = layout.model
    subjects = zip(model.subject_types, model.subject_part, strict=True)
    types = [model.site_types[part] for kind, part in subjects if kind == "site"]
    types += [model.shape_types[shape] for shape in layout.measured_shapes]
    return _families(types)


def _has_shared_limits(layout: Layout) -> bool:
    model, is_limited = layout.model, layout.uses("actuator_effort", np.inf)
    return bool(
        np.isfinite(np.r_[model.joint_actuator_limits, model.tendon_actuator_limits]).any()
        or model.joint_actuator_gravity.any()
        or is_limited[np.array(model.actuator_types, str) == "orientation"].any()
    )


def _has_spin_friction(layout: Layout) -> bool:
    used = layout.uses("shape_torsional_friction") | layout.uses("shape_rolling_friction")
    condim, of_pairs = layout.model.shape_condim, layout.uses("pair_friction")[:, 1:]
    return bool((used & ((condim == 0) | (condim > 3).any())).any() or of_pairs.any())

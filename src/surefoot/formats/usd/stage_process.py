"""The script that composes a stage with `pxr` for `stage.py`, in a process of its own.

It reads a job from its standard input, and writes the prims as plain values to its standard output,
both as pickles. It imports nothing of Surefoot's, so that it starts quickly.
"""

import os
import pickle
import re
import sys
from pathlib import Path
from typing import Any

sys.path[:], FILE, TEXT, FOLDERS, MAX_PRIMS, MAX_DEPTH, MAX_BODIES = pickle.load(sys.stdin.buffer)

import numpy as np  # noqa: E402
from pxr import Ar, Gf, Sdf, Tf, Usd, UsdGeom, UsdPhysics, UsdShade  # noqa: E402

START = Usd.TimeCode.EarliestTime()  # which reads the default where there are no samples
_UNUSED = re.compile(r"primvars:(?!display)|normals|extent|xformOp|inputs:|outputs:|material:")
_ARCS = {"references", "payload", "inheritPaths", "specializes", "variantSetNames"}
_ARC = 0.1  # what an arc counts for in the estimate, where a prim counts 1
_COLOURS = "diffuseColor", "diffuse_color_constant", "base_color", "diffuse_reflection_color"


class RefusalError(Exception):
    """Its arguments are a prim's path, which may be empty, and the cause."""


def open_layer() -> Any:
    if TEXT is None:
        if not (layer := Sdf.Layer.FindOrOpen(FILE)):
            raise RefusalError("", "it is not a USD file")
        return layer
    layer = Sdf.Layer.New(Sdf.FileFormat.FindById("usda"), FILE)
    layer.ImportFromString(TEXT)
    return layer


class Estimate:
    """Count a stage's prims and arcs from its layers, since a few lines can make billions."""

    def __init__(self) -> None:
        self._counts: dict[tuple[Any, Any], float] = {}
        self._layers: dict[str, Any] = {}  # which keeps them open for the stage

    def below(self, layer: Any, path: Any, depth: int = 0) -> float:
        """The prims that are defined under one of a layer's, with `_ARC` for each arc there."""
        if (key := (layer, path)) not in self._counts:
            self._counts[key] = 0  # composition reports a cycle
            found = [self.below(each, path, depth + 1) for each in self._sublayers(layer)]
            self._counts[key] = sum(found) + self._own(layer, layer.GetPrimAtPath(path), depth)
        return self._counts[key]

    def _own(self, layer: Any, spec: Any, depth: int) -> float:
        if not spec:
            return 0
        if depth > MAX_DEPTH:
            raise RefusalError(str(spec.path), f"is nested deeper than the limit of {MAX_DEPTH}")
        count = self._through_arcs(layer, spec, depth) if _ARCS & {*spec.ListInfoKeys()} else 0
        for child in spec.nameChildren:
            if child.active:
                count += (child.specifier == Sdf.SpecifierDef) + self._own(layer, child, depth + 1)
            # Opinions on one prim count once each, so there is room to spare.
            if count > 2 * MAX_PRIMS:
                cause = (
                    f"it would have more than the limit of {MAX_PRIMS:,} prims, or ten arcs each"
                )
                raise RefusalError("", cause)
        return count

    def _through_arcs(self, layer: Any, spec: Any, depth: int) -> float:
        targets = []
        for paths in (spec.inheritPathList, spec.specializesList):
            targets += [(layer, path) for path in paths.GetAppliedItems()]
        for arcs in (spec.referenceList, spec.payloadList):
            for arc in arcs.GetAppliedItems():
                if other := self._open(layer, arc.assetPath) if arc.assetPath else layer:
                    targets.append((other, arc.primPath or other.GetDefaultPrimAsPath()))
        count = sum(_ARC + self.below(*each, depth + 1) for each in targets if each[1])
        for options in spec.variantSets.values():
            own = (self._own(layer, each.primSpec, depth + 1) for each in options.variants.values())
            count += max(own, default=0)
        return count

    def _sublayers(self, layer: Any) -> list[Any]:
        return list(filter(None, (self._open(layer, name) for name in layer.subLayerPaths)))

    def _open(self, beside: Any, name: str) -> Any:
        if (key := beside.ComputeAbsolutePath(name)) not in self._layers:
            try:
                self._layers[key] = Sdf.Layer.FindOrOpen(key)
            except Tf.ErrorException:  # composition reports it, with the prim
                self._layers[key] = None
        return self._layers[key]


def plain(value: Any, is_single: bool = False) -> Any:
    """Convert a value of `pxr`'s to Python's or NumPy's.

    A float32 becomes the shortest decimal that rounds to it, which is what its author typed.
    """
    if isinstance(value, Gf.Quatf | Gf.Quatd | Gf.Quath):
        value = [value.real, *value.imaginary]
    if isinstance(value, bool | int | str | None):
        return value
    if (array := np.array(value)).dtype.kind not in "biuf":
        return str(value)
    if is_single and array.size <= 4:
        array = array.astype(np.float32).astype(str).astype(np.float64)
    return array if array.ndim else array.item()


class Reader:
    def __init__(self, stage: Any) -> None:
        self._stage, self._transforms = stage, UsdGeom.XformCache(START)
        self._values: dict[Any, Any] = {}  # instances share those of their prototype

    def prims(self) -> list[tuple[Any, ...]]:
        found, prims, bodies = [], list[Any](), 0
        walk = iter(self._stage.Traverse(Usd.TraverseInstanceProxies()))
        for prim in walk:
            if len(prims) == MAX_PRIMS:
                raise RefusalError(str(prim.GetPath()), f"is past the limit of {MAX_PRIMS:,} prims")
            if (bodies := bodies + prim.HasAPI(UsdPhysics.RigidBodyAPI)) > MAX_BODIES:
                cause = f"is past the limit of {MAX_BODIES:,} rigid bodies"
                raise RefusalError(str(prim.GetPath()), cause)
            if prim.IsA(UsdShade.Material):
                walk.PruneChildren()
            prims.append(prim)
        shapes = [x.GetPath() for x in prims if x.IsA(UsdGeom.Gprim)]
        for prim in prims:
            try:
                found.append(self._record(prim, shapes))
            except Tf.ErrorException as error:
                raise RefusalError(str(prim.GetPath()), first_cause(error)) from None
        return found

    def _record(self, prim: Any, shapes: list[Any]) -> tuple[Any, ...]:
        source = prim.GetPrimInPrototype() if prim.IsInstanceProxy() else prim
        if (key := source.GetPath()) not in self._values:
            self._values[key] = self._attributes(source)
        values, animated = self._values[key]
        targets = {
            each.GetName(): [str(path) for path in each.GetTargets()]
            for each in prim.GetAuthoredRelationships()
        }
        if prim.IsA(UsdPhysics.CollisionGroup):
            query = Usd.CollectionAPI(prim, "colliders").ComputeMembershipQuery()
            targets["members"] = [str(path) for path in shapes if query.IsPathIncluded(path)]
        colour = None
        if prim.IsA(UsdGeom.Gprim):
            binding = UsdShade.MaterialBindingAPI(prim)
            material, look = (binding.ComputeBoundMaterial(x)[0] for x in ("physics", ""))
            targets["material"] = [str(material.GetPath())] if material else []
            colour = diffuse_colour(look) if look else None
        matrix = np.array(self._transforms.GetLocalToWorldTransform(prim)).T
        schemas = tuple(prim.GetPrimTypeInfo().GetAppliedAPISchemas())
        kind = prim.GetTypeName()
        return str(prim.GetPath()), kind, schemas, values, targets, matrix, colour, animated

    def _attributes(self, prim: Any) -> tuple[dict[str, Any], bool]:
        """The authored values, and whether any changes with time."""
        values, animated = {}, False
        for attribute in prim.GetAuthoredAttributes():
            animated |= attribute.ValueMightBeTimeVarying()
            if not _UNUSED.match(name := attribute.GetName()) and attribute.HasAuthoredValue():
                is_single = attribute.GetTypeName().cppTypeName.endswith(("float", "f"))
                values[name] = plain(attribute.Get(START), is_single)
        return {name: value for name, value in values.items() if value is not None}, animated


def diffuse_colour(material: Any) -> Any:
    for prim in Usd.PrimRange(material.GetPrim(), Usd.TraverseInstanceProxies()):
        for name in _COLOURS:
            if socket := UsdShade.ConnectableAPI(prim).GetInput(name):
                for source in socket.GetValueProducingAttributes():
                    if isinstance(value := source.Get(START), Gf.Vec3f):
                        return plain(value, is_single=True)
    return None


def first_cause(error: Any) -> str:
    """An error's first message, without the C++ types by which the parser says what it wanted."""
    cause = " ".join(error.args[0].commentary.split()) if error.args else str(error)
    return re.sub(r"parse error matching pxr.*?(?= at '|$)", "syntax error", cause)


def read() -> tuple[Any, ...]:
    context = Ar.DefaultResolverContext([str(Path(FILE).parent), *FOLDERS])
    with Ar.ResolverContextBinder(context):
        layer, estimate = open_layer(), Estimate()
        estimate.below(layer, Sdf.Path.absoluteRootPath)
        stage = Usd.Stage.Open(layer, pathResolverContext=context)
        faults = [
            (str(error.rootSite.path), " ".join(str(error).split()))
            for error in stage.GetCompositionErrors()
        ]
        names = "metersPerUnit", "kilogramsPerUnit", "upAxis", "defaultPrim"
        metadata = {
            name: stage.GetMetadata(name) for name in names if stage.HasAuthoredMetadata(name)
        }
        return metadata, faults, Reader(stage).prims()


def main() -> None:
    answer = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that nothing which `pxr` prints is taken for the answer
    sys.setrecursionlimit(10 * MAX_DEPTH + 1000)
    try:
        result: tuple[str, Any] = "stage", read()
    except RefusalError as error:
        result = "error", error.args
    except Tf.ErrorException as error:
        result = "error", ("", first_cause(error))
    with answer:
        pickle.dump(result, answer, pickle.HIGHEST_PROTOCOL)
    os._exit(0)  # taking a large stage apart is slow


main()

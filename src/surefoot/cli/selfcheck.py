"""`surefoot selfcheck`."""

from surefoot.cli.common import DeviceName, Threads, console
from surefoot.compiler import Cuda, Target
from surefoot.diagnosis.selfcheck import check
from surefoot.errors import SurefootError
from surefoot.simulation.devices import find_device


def selfcheck(threads: Threads = None, device: DeviceName = "cpu") -> None:
    """Confirm that this machine gives the bits that were recorded for this release."""
    chosen, target, different = find_device(device), Target.host(), 0
    if isinstance(chosen, Cuda):
        console.print(f"{chosen}: {chosen.driver}")
    else:
        console.print(f"{target.triple}, {target.cpu}, {target.vector_bits}-bit vectors")
    for scene, found, expected in check(chosen, threads):
        verdict = "same" if found == expected else f"DIFFERENT from {expected[:16]}"
        console.print(f"{scene:20}{found[:16]}  {verdict}")
        different += found != expected
    if different:
        raise SurefootError(
            f"{different} scenes differ from this release's record; please report it"
        )
    console.print("Every scene has the recorded bits.")

"""`surefoot selfcheck`."""

from surefoot.cli.common import Threads, console
from surefoot.compiler import Target
from surefoot.diagnosis.selfcheck import check
from surefoot.errors import SurefootError


def selfcheck(threads: Threads = None) -> None:
    """Confirm that this machine gives the bits that were recorded for this release."""
    target, different = Target.host(), 0
    console.print(f"{target.triple}, {target.cpu}, {target.vector_bits}-bit vectors")
    for scene, found, expected in check(threads=threads):
        verdict = "same" if found == expected else f"DIFFERENT from {expected[:16]}"
        console.print(f"{scene:20}{found[:16]}  {verdict}")
        different += found != expected
    if different:
        raise SurefootError(
            f"{different} scenes differ from this release's record; please report it"
        )
    console.print("Every scene has the recorded bits.")

import surefoot as sf
from surefoot.model.analysis.shapes import overlapping_bodies


def test_only_bodies_that_may_touch_are_listed():
    builder = sf.Builder()
    builder.add_ground()
    builder.add_particle("a", radius=0.1)
    builder.add_particle("point", (0.05, 0, 0))
    builder.add_particle("ghost", radius=0.1, group=0, mask=0)
    builder.add_particle("diagonal", (0.15, 0.15, 0), radius=0.1)
    builder.add_particle("excluded", (-0.15, 0, 0), radius=0.1)
    builder.exclude("a", "excluded")
    assert overlapping_bodies(builder.build()) == [(1, 2)]
    assert overlapping_bodies(sf.Builder().build()) == []

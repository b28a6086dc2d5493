"""Train, score and export policies. It needs the `train` extra."""

from surefoot.errors import needs_extra

with needs_extra("training", "train"):
    from surefoot.learn.evaluation import evaluate
    from surefoot.learn.export import export
    from surefoot.learn.run import Run
    from surefoot.learn.training import train

__all__ = ["Run", "evaluate", "export", "train"]

"""What a network is built from. It is saved with the weights, so it is a stored format.

It knows nothing of `params.yaml`, whose keys, limits and presets may change from release to
release. A new field needs a default that describes every model saved without it.
"""

from pydantic import BaseModel, ConfigDict


class Design(BaseModel):
    """`docs/model.md` explains the fields."""

    model_config = ConfigDict(extra="ignore", frozen=True)

    backbone: str
    pretrained: bool
    revision: str | None = None
    activation: str | None
    size: int
    fine_tune: bool
    train_scale: float = 1
    drop_path: float = 0

    clusters: int
    experts: int
    gate: bool
    top_k: int
    dropout: float
    anchor_vote: bool
    balance: float

"""The `train` section of `params.yaml`. A preset is only a set of values for it."""

from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from pipeline.params import Section
from training.model.design import Design

Augmentation = Literal["crop", "flip", "rotate", "hsv", "noise", "mixup"]

# The defaults of `TrainParams` are the `nightly` preset.
PRESETS: dict[str, dict[str, Any]] = {
    "nightly": {},
    "accurate": {
        "backbone": "vit_base_patch14_dinov2.lvd142m",
        "size": 336,
        "fine_tune": True,
        "train_scale": 0.67,
        "drop_path": 0.2,
        "layer_decay": 0.75,
        "augment": ("crop", "flip", "rotate", "hsv"),
        "batch_size": 64,
        "backbone_learning_rate": 5e-5,
        "epochs": 20,
        "warmup_epochs": 2,
        "cycle_epochs": 18,
        # The validation loss is the experts' alone. The anchors gain from epochs that it rejects.
        "patience": None,
        "keep": "last",
    },
    "paper": {
        "backbone": "cspresnext50.ra_in1k",
        "activation": "mish",
        "size": 448,
        "fine_tune": True,
        "em_steps": 5,
        "anchor_vote": False,
        "augment": ("crop", "rotate", "hsv", "noise", "mixup"),
        "dropout": 0,
        "label_smoothing": 0,
        "balance": 0,
        "weight_decay": 0,
        "learning_rate": 1e-3,
        "backbone_learning_rate": 1e-3,
        "epochs": 140,
        "steady_epochs": 30,
        "cycle_epochs": 20,
        "patience": None,
    },
}


class TrainParams(Section):
    section = "train"
    preset: Literal["nightly", "accurate", "paper"] = "nightly"

    backbone: str = "vit_small_patch14_dinov2.lvd142m"
    pretrained: bool = True
    revision: str | None = Field(default=None, pattern=r"^[0-9a-f]{40}$")
    activation: str | None = None
    size: int = Field(default=224, ge=32, le=1024)
    fine_tune: bool = False
    train_scale: float = Field(default=1, gt=0, le=1)
    drop_path: float = Field(default=0, ge=0, lt=1)
    layer_decay: float = Field(default=1, gt=0, le=1)

    clusters: int = Field(default=8, ge=0, le=256)
    experts: int = Field(default=8, ge=0, le=64, multiple_of=2)
    gate: bool = True
    top_k: int = Field(default=6, ge=2)
    em_steps: int = Field(default=0, ge=0)
    anchor_vote: bool = True

    gate_weight: float = Field(default=0.1, ge=0, le=0.5)
    feature_weight: float = Field(default=0.1, ge=0, le=0.5)
    label_smoothing: float = Field(default=0.1, ge=0, lt=1)
    balance: float = Field(default=0.5, ge=0, le=1)
    dropout: float = Field(default=0.5, ge=0, lt=1)
    augment: tuple[Augmentation, ...] = ("mixup",)

    batch_size: int = Field(default=128, ge=2)
    learning_rate: float = Field(default=1e-3, gt=0)
    backbone_learning_rate: float = Field(default=1e-5, gt=0)
    weight_decay: float = Field(default=0.05, ge=0)
    epochs: int = Field(default=10, ge=1)
    warmup_epochs: int = Field(default=0, ge=0)
    steady_epochs: int = Field(default=0, ge=0)
    cycle_epochs: int = Field(default=10, ge=1)
    patience: int | None = Field(default=4, ge=1)
    keep: Literal["best", "last"] = "best"
    seed: int = Field(default=0, ge=0, lt=2**32)
    processes: int = Field(default=1, ge=1)

    @model_validator(mode="before")
    @classmethod
    def _over_preset(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return PRESETS.get(str(values.get("preset")), {}) | values

    @field_validator("augment")
    @classmethod
    def _fits_backbone(
        cls, steps: tuple[Augmentation, ...], info: ValidationInfo
    ) -> tuple[Augmentation, ...]:
        if not info.data.get("fine_tune") and set(steps) - {"mixup"}:
            raise ValueError("without `fine_tune` features are cached, so only mixup applies")
        return steps

    @property
    def design(self) -> Design:
        return Design(**self.model_dump())

    def but(self, **changes: Any) -> Self:
        return self.parse(self.model_dump() | changes)

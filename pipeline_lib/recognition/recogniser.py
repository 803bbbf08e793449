"""A model's recogniser: its recipe, what the learner starts from, and what it has enrolled."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from importlib import import_module
from typing import Self

import torch
from torch import Tensor

from pipeline_lib.core.backbone import OPEN_CLIP_TOWERS
from pipeline_lib.core.compute import Compute
from pipeline_lib.core.model import Model
from pipeline_lib.fewshot.calibration import LeaveOneOut, calibrate
from pipeline_lib.fewshot.learner import Classifier
from pipeline_lib.fewshot.settings import Metric, Settings
from pipeline_lib.fewshot.support import Shots
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.recognition.gallery import Gallery
from pipeline_lib.recognition.phrases import phrase_of
from pipeline_lib.recognition.recipe import Finder, Recipe, View

DEFAULT_BACKBONES = ("timm/vit_small_patch14_dinov2.lvd142m", "timm/ViT-B-16-SigLIP2")

_SHORT_NAMES = {"small": DEFAULT_BACKBONES[0]}
_FINDER = Finder("", 0, seed_share=0.1, margin=0.25, zooms=2, crop_below=0.25, decode_px=1536)
_GENERAL = Metric(centring=0.8, whitening=0.2, nearest=True)
_SETTINGS = Settings({}, temperature=17.0, unknown_below=0.05, likeness=0.6)
_GATE_TEMPERATURE, _GATE_MARGIN = 14.0, 0.25
_SIGLIP_UNRELATED = 0.55
_TEACHER_WEIGHT = 0.8


@dataclass(frozen=True)
class Recogniser:
    recipe: Recipe
    defaults: Settings
    """Before any calibration."""
    gallery: Gallery = field(default_factory=Gallery)
    settings: Settings | None = None
    """As calibrated on the gallery."""
    phrases: dict[str, Tensor] = field(default_factory=dict)
    """The text feature of what each class's name says."""
    leave_one_out: LeaveOneOut | None = None

    @classmethod
    def create(
        cls, model: Model, backbones: Sequence[str], pretrained: bool = True, crop_px: int | None = None
    ) -> Self:
        """Give the model these frozen backbones, beside its teacher if it has one. The first finds the object.

        Each network sees crops of its own size, or crops of `crop_px` that it resizes.
        """
        encoders = {
            f"backbone{n}": Encoder.frozen(_SHORT_NAMES.get(name, name), pretrained) for n, name in enumerate(backbones)
        }
        for name, encoder in encoders.items():
            model.put_network(name, encoder)
        speaks = {name: x.backbone.name for name, x in encoders.items() if x.backbone.name in OPEN_CLIP_TOWERS}
        metrics = {
            name: replace(_GENERAL, weight=1 / len(encoders), unrelated=_SIGLIP_UNRELATED * (name in speaks))
            for name in encoders
        }
        names = next(iter(speaks), None) if pretrained else None  # the text tower matches only the published weights
        defaults = replace(_SETTINGS, metrics=metrics, names=names)
        if "teacher" in model.parts:
            teacher = Metric(_TEACHER_WEIGHT, specialist=True) if encoders else Metric()
            defaults = replace(defaults, metrics=metrics | {"teacher": teacher})
        elif len(encoders) > 1:
            first = {"backbone0": replace(metrics["backbone0"], weight=1.0)}
            gate = replace(_SETTINGS, metrics=first, temperature=_GATE_TEMPERATURE)
            defaults = replace(defaults, gate=gate, gate_margin=_GATE_MARGIN)

        sizes = {name: crop_px or model.parts[name]["input_px"] for name in defaults.metrics}
        views = {name: [View(size_px, 1, 1, whole=True), View(size_px, 4, 4)] for name, size_px in sizes.items()}
        network, glance_px = next(iter(sizes.items()))
        finder = replace(_FINDER, network=network, glance_px=glance_px)
        return cls(Recipe(views, finder, 2 * max(sizes.values()), speaks.get(names or "")), defaults)

    @classmethod
    def read(cls, model: Model) -> Self:
        recogniser = cls(Recipe.from_json(model.parts["recipe"]), Settings.from_json(model.parts["learner"]))
        if "gallery" not in model.parts:
            return recogniser
        facts, tensors = model.get("gallery")
        phrases = dict(zip(facts.get("phrases", []), tensors.pop("phrases", []), strict=True))
        gallery = Gallery(facts["classes"], facts["names"], facts["digests"], tensors)
        tested = facts.get("leave_one_out")
        settings = Settings.from_json(facts["settings"])
        return replace(
            recogniser,
            gallery=gallery,
            settings=settings,
            phrases=phrases,
            leave_one_out=tested and LeaveOneOut(**tested),
        )

    def write(self, model: Model) -> None:
        model.put("recipe", asdict(self.recipe), {})
        model.put("learner", asdict(self.defaults), {})
        if self.settings:
            gallery = self.gallery
            facts: dict[str, object] = {"classes": gallery.classes, "names": gallery.names, "digests": gallery.digests}
            facts |= {"settings": asdict(self.settings), "phrases": list(self.phrases)}
            facts |= {"leave_one_out": self.leave_one_out and asdict(self.leave_one_out)}
            phrases = {"phrases": torch.stack(list(self.phrases.values()))} if self.phrases else {}
            model.put("gallery", facts, gallery.tensors | phrases)

    def named(self, classes: Sequence[str], compute: Compute) -> Self:
        """With the text features of these classes' names, and of no others. Only new ones need the text model."""
        wanted = dict.fromkeys(filter(None, map(phrase_of, classes))) if self.recipe.text_model else {}
        known = dict(self.phrases)
        if new := [phrase for phrase in wanted if phrase not in known]:
            text = import_module("pipeline_lib.recognition.text")  # open_clip takes seconds to import
            known |= zip(new, text.encode_names(new, self.recipe.text_model, compute), strict=True)
        return replace(self, phrases={phrase: known[phrase] for phrase in wanted})

    def enrolled(self, gallery: Gallery) -> Self:
        """Calibrated on this gallery, which takes the place of any other."""
        # Synthetic images were weighed against one photo a class.
        shots = len(gallery.copies.unique()) / len(gallery.counts)
        metrics = {
            name: replace(metric, synthetic={kind: weight / shots for kind, weight in metric.synthetic.items()})
            for name, metric in self.defaults.metrics.items()
        }
        held = replace(self, gallery=gallery)
        settings, tested = calibrate(
            held.shots(), gallery.queries(self.recipe), gallery.copies, replace(self.defaults, metrics=metrics)
        )
        return replace(held, settings=settings, leave_one_out=tested)

    def classifier(self) -> Classifier:
        return Classifier(self.shots(), self.settings or self.defaults)

    def shots(self) -> Shots:
        if not self.phrases:
            return self.gallery.shots(self.recipe)
        nothing = 0 * next(iter(self.phrases.values()))
        names = torch.stack([self.phrases.get(phrase_of(name), nothing) for name in self.gallery.counts])
        return self.gallery.shots(self.recipe, names)

"""The papers' tables. A row is a set of overrides on independent parameters, beside the published figures for CUB."""

from dataclasses import dataclass

Overrides = dict[str, str]
"""As `dvc exp run -S` takes them. {budget} stands for the chosen budget."""


@dataclass(frozen=True)
class Row:
    label: str
    overrides: Overrides
    published: tuple[float | None, ...] = ()
    measure: str | None = None
    """Takes the place of the table's, for a baseline that every run measures anyway."""


@dataclass(frozen=True)
class PaperTable:
    title: str
    protocol: str
    """The paper's."""
    stages: tuple[str, ...]
    """Those that measure the columns. Nothing that they do not need is run."""
    columns: dict[str, str]
    """Each heading's path in the stages' details."""
    rows: tuple[Row, ...]
    measure: str = ""
    """Fills the {} of each path."""


_FBNET = {"bowtie.cameras": "false", "bowtie.renders": "false"}
_REC = _FBNET | {"bowtie.generator": "false"}
_AUG = _FBNET | {"bowtie.condition": "student", "lambda_cat": "0"}
_VIEW = _AUG | {"bowtie.synthetic_weight": "0"}
_NO_DISTILLATION = {"distillation": "false"}

_FBNET_PROTOCOL = (
    "50 novel classes at once, its own random split, 64 px, a ResNet-18 student, 5 trials. FID and IS use the standard "
    "Inception and one fake per training photo"
)
_TOP1 = {"1-shot": "accuracy.top1_64px_k1", "5-shot": "accuracy.top1_64px_k5"}
_RECOGNITION, _SYNTHESIS, _SELECTION = ("score_recognition",), ("score_synthesis",), ("score_selection",)


def _resnet(depth: int) -> Overrides:
    student = {"backbone": f"fbnet/resnet{depth}", "input_px": "64", "tuned_blocks": "all", "learning_rate": "0.0005"}
    return {f"budgets.{{budget}}.student.{key}": value for key, value in student.items()}


def _selection(branches: str, self_paced: bool = True, balanced: bool = False, discard: bool = False) -> Overrides:
    rules = {"branches": f"[{branches}]", "self_paced": self_paced, "balanced": balanced, "discard_clusters": discard}
    views = {"hallucinate.view_range_deg": "[0,30]", "hallucinate.mirror": "false"}
    return views | {f"select.{key}": str(value).lower() for key, value in rules.items()}


_ALL = _selection("view,pose", balanced=True, discard=True)
_IMAGINARY_PROTOCOL = "50 novel classes at once, another split, 256 px, the whole classifier fine-tuned, 20 epochs"

TABLES = {
    "fbnet-1": PaperTable(
        "FBNet, table 1: top-1 %",
        _FBNET_PROTOCOL,
        _RECOGNITION,
        {"Base": "base_accuracy.top1_64px"} | _TOP1,
        (
            Row("Matching Net", _REC | {"bowtie.rule": "neighbours", "bowtie.context": "true"}, (58.04, 47.31, 71.53)),
            Row("Proto-Matching Net", _REC | {"bowtie.context": "true"}, (57.99, 48.02, 71.42)),
            Row("FBNet-rec", _REC, (57.91, 47.53, 71.26)),
            Row("FBNet-aug", _AUG, (58.03, 47.20, 71.51)),
            Row("FBNet", _FBNET, (59.43, 48.39, 72.76)),
            Row("Bowtie", {}),
        ),
    ),
    "fbnet-2": PaperTable(
        "FBNet, table 2: generated images",
        _FBNET_PROTOCOL,
        _SYNTHESIS,
        {
            f"{score.upper()}, {heading}": f"realism.{part}{score}"
            for score in ("is", "fid")
            for heading, part in {"base": "", "1-shot": "novel_k1.", "5-shot": "novel_k5."}.items()
        }
        | {"Right class, %": "obedience.class_consistency", "View error": "obedience.view.error_deg"},
        (
            Row("HoloGAN", _VIEW | {"bowtie.condition": "noise"}, (3.55, 2.44, 2.58, 79.01, 106.56, 94.73)),
            Row("FBNet-view", _VIEW, (3.60, 2.53, 2.64, 75.38, 107.36, 103.25)),
            Row("FBNet", _FBNET, (3.69, 2.79, 2.83, 70.86, 104.04, 92.97)),
            Row("Bowtie", {}),
        ),
    ),
    "fbnet-3": PaperTable(
        "FBNet, table 3: top-1 % by student",
        _FBNET_PROTOCOL,
        _RECOGNITION,
        _TOP1 | {"Gain from synthetic images, 1-shot": "accuracy.synthetic_gain_k1"},
        (
            Row("Proto, ResNet-10", _REC | _resnet(10), (46.28, 71.66)),
            Row("Proto, ResNet-18", _REC | _resnet(18), (47.53, 71.26)),
            Row("Proto, ResNet-34", _REC | _resnet(34), (46.79, 70.69)),
            Row("Proto, ResNet-50", _REC | _resnet(50), (45.68, 70.00)),
            Row("FBNet, ResNet-10", _FBNET | _resnet(10), (48.85, 72.49)),
            Row("FBNet, ResNet-18", _FBNET | _resnet(18), (48.39, 72.76)),
            Row("FBNet, ResNet-34", _FBNET | _resnet(34), (47.65, 71.28)),
            Row("FBNet, ResNet-50", _FBNET | _resnet(50), (47.03, 70.95)),
            Row("Bowtie, ResNet-18", _resnet(18)),
        ),
    ),
    "fbnet-4": PaperTable(
        "FBNet, table 4: top-1 % without one part",
        _FBNET_PROTOCOL,
        _RECOGNITION,
        _TOP1,
        (
            Row("Without distillation", _FBNET | _NO_DISTILLATION, (22.47, 34.15)),
            Row("Without prototypes", _FBNET | {"bowtie.rule": "linear"}, (44.62, 70.04)),
            Row("Multi-task", _VIEW | {"bowtie.condition": "head", "bowtie.shared_head": "true"}, (34.71, 52.54)),
            Row("FBNet", _FBNET, (48.39, 72.76)),
            Row("Proto, ResNet-18", _REC | _resnet(18), (47.53, 71.26)),
            Row("Proto, ResNet-18, without distillation", _REC | _resnet(18) | _NO_DISTILLATION),
        ),
    ),
    "fbnet-lambda": PaperTable(
        "FBNet, figure 4: the weight of the categorical loss",
        _FBNET_PROTOCOL,
        _RECOGNITION + _SYNTHESIS,
        {
            "Top-1, 5-shot": "accuracy.top1_64px_k5",
            "FID, 5-shot": "realism.novel_k5.fid",
            "IS, 5-shot": "realism.novel_k5.is",
            "FID, base": "realism.fid",
            "Right class, %": "obedience.class_consistency",
        },
        (
            Row("lambda_cat 0", {"lambda_cat": "0"}, (68.84, 103.75, 2.58)),
            Row("lambda_cat 0.1", {"lambda_cat": "0.1"}, (70.93, 99.50, 2.75)),
            Row("lambda_cat 1", {"lambda_cat": "1"}, (72.76, 92.97, 2.83)),
            Row("lambda_cat 5", {"lambda_cat": "5"}, (73.09, 114.85, 2.36)),
        ),
    ),
    "imaginary-1": PaperTable(
        "Imaginary 3D, table 1: top-5 %",
        _IMAGINARY_PROTOCOL,
        _SELECTION,
        {f"{k}-shot": f"accuracy.{{}}_top5_k{k}" for k in (1, 2, 5, 10, 20)},
        (
            Row("Baseline", _ALL, (27.55, 30.75, 54.25, 58.51, 71.62), "brief"),
            Row("Baseline, as many steps", _ALL, measure="unselected"),
            Row("2D copies, as many steps", _ALL, measure="copied"),
            Row("Views + poses", _selection("view,pose", self_paced=False), (33.40, 43.72, 54.81, 65.27, 74.06)),
            Row("SPL w/ views", _selection("view"), (33.54, 41.49, 54.88, 65.48, 74.97)),
            Row("SPL w/ poses", _selection("pose"), (33.82, 42.47, 54.95, 64.85, 73.64)),
            Row("SPL w/ poses + clustering", _selection("pose", discard=True), (33.40, 45.05, 57.74, 65.69, 74.62)),
            Row("SPL w/ poses + views", _selection("view,pose"), (35.29, 41.98, 55.37, 66.04, 71.48)),
            Row(
                "SPL w/ poses + views (balanced)",
                _selection("view,pose", balanced=True),
                (35.77, 44.56, 54.60, 64.30, 74.83),
            ),
            Row("SPL w/ all", _ALL, (36.96, 45.40, 58.09, 66.53, 74.83)),
            Row("Bowtie", {}),
        ),
        measure="selected",
    ),
    "imaginary-2": PaperTable(
        "Imaginary 3D, table 2: top-1 %",
        _IMAGINARY_PROTOCOL,
        _SELECTION,
        {"1-shot": "accuracy.{}_top1_k1"},
        (
            Row("Baseline", _ALL, (9.1,), "brief"),
            Row("Nearest neighbour", _ALL, (9.7,), "nearest"),
            Row("Shallow", _ALL, (14.4,)),
            Row("ResNet", _ALL | {"classifier.learner": "resnet"}, (18.5,)),
        ),
        measure="selected",
    ),
}

"""What `bowtie` and `finetune` share: the training that the parameters ask for."""

from pipeline_lib.params import JointSchedule
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.synthesis.bowtie import Bowtie
from pipeline_lib.synthesis.discriminator import Discriminator
from pipeline_lib.synthesis.episodic import EpisodicTraining
from pipeline_lib.synthesis.pool import Pool
from pipeline_lib.synthesis.training import BowtieTraining, Objective
from stages._stage import Stage


def joint_task(
    stage: Stage, bowtie: Bowtie, critic: Discriminator | None, student: Encoder, pool: Pool, schedule: JointSchedule
) -> EpisodicTraining:
    """Without a critic there is no generator to train, and the recogniser learns alone."""
    recipe = stage.params.bowtie
    pool = pool.restricted(recipe.cameras, recipe.renders)
    if critic is None:
        return EpisodicTraining(bowtie, pool, recipe)
    objective = Objective(stage.params.lambda_id, stage.params.lambda_cat, recipe)
    return BowtieTraining(bowtie, critic, student.forward, pool, objective, schedule)

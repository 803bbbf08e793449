# Each stage lists the parameters, inputs and code that it uses, and no others: tests/test_graph.py checks all three.
vars:
  # Finds the virtual environment without activating it. The two MALLOC settings stop glibc from handing
  # each large tensor back to the kernel, which otherwise takes a fifth of the time of CPU convolutions.
  - python: >-
      PATH="$DVC_ROOT/.venv/bin:$PATH" MALLOC_MMAP_THRESHOLD_=268435456 MALLOC_TRIM_THRESHOLD_=1073741824 python

stages:
  check:
    cmd: ${python} -m stages.check
    params: [dataset, data_root]
    deps: [stages/check.py, stages/_stage.py, pipeline_lib/errors.py, pipeline_lib/params.py,
           pipeline_lib/datasets/root.py]
    outs: [data/check]

  source:
    cmd: ${python} -m stages.source
    params: [dataset, data_root, seed, "budgets.${budget}.source"]
    # Depending on data_root makes DVC refuse, as a cycle, a root inside any folder that it would wipe.
    deps: [data/check, "${data_root}", stages/source.py, stages/_stage.py, pipeline_lib/errors.py,
           pipeline_lib/params.py, pipeline_lib/randomness.py, pipeline_lib/storage.py, pipeline_lib/birds/album.py,
           pipeline_lib/birds/anatomy.py, pipeline_lib/birds/camera.py, pipeline_lib/birds/plumage.py,
           pipeline_lib/birds/species.py, pipeline_lib/datasets/download.py, pipeline_lib/datasets/root.py,
           pipeline_lib/geometry/cameras.py, pipeline_lib/geometry/raster.py, pipeline_lib/geometry/sphere.py]
    outs: [data/source]

  prepare:
    cmd: ${python} -m stages.prepare
    params: [dataset, data_root, seed, split, "budgets.${budget}.prepare"]
    deps: [data/source, "${data_root}", stages/prepare.py, stages/_stage.py, pipeline_lib/errors.py,
           pipeline_lib/params.py, pipeline_lib/randomness.py, pipeline_lib/storage.py,
           pipeline_lib/datasets/annotations.py, pipeline_lib/datasets/catalog.py, pipeline_lib/datasets/cub.py,
           pipeline_lib/datasets/folder.py, pipeline_lib/datasets/images.py, pipeline_lib/datasets/preparation.py,
           pipeline_lib/datasets/root.py, pipeline_lib/datasets/split.py]
    outs: [data/prepare]

  trunk:
    cmd: ${python} -m stages.trunk
    params: [seed, precision, "budgets.${budget}.pretrained", "budgets.${budget}.trunk"]
    deps: [data/prepare, stages/trunk.py, stages/_stage.py, pipeline_lib/backbone.py, pipeline_lib/errors.py,
           pipeline_lib/params.py, pipeline_lib/pixels.py, pipeline_lib/randomness.py, pipeline_lib/storage.py,
           pipeline_lib/datasets/prepared.py, pipeline_lib/recognition/cache.py,
           pipeline_lib/recognition/encoder.py, pipeline_lib/recognition/transformer.py,
           pipeline_lib/training/compute.py]
    outs: [data/trunk]

  teacher:
    cmd: ${python} -m stages.teacher
    params: [seed, precision, replicas, "budgets.${budget}.teacher"]
    deps: [data/prepare, data/trunk, stages/teacher.py, stages/_replicas.py, stages/_stage.py,
           pipeline_lib/backbone.py, pipeline_lib/errors.py, pipeline_lib/params.py, pipeline_lib/pixels.py,
           pipeline_lib/randomness.py, pipeline_lib/storage.py, pipeline_lib/datasets/prepared.py,
           pipeline_lib/recognition/cache.py, pipeline_lib/recognition/encoder.py,
           pipeline_lib/recognition/linear.py, pipeline_lib/recognition/prototypes.py,
           pipeline_lib/recognition/transformer.py, pipeline_lib/recognition/tuning.py,
           pipeline_lib/training/augment.py, pipeline_lib/training/checkpoint.py, pipeline_lib/training/compute.py,
           pipeline_lib/training/loop.py, pipeline_lib/training/replicas.py]
    outs: [data/teacher]

  features:
    cmd: ${python} -m stages.features
    params: [precision]
    deps: [data/prepare, data/trunk, data/teacher, stages/features.py, stages/_stage.py, pipeline_lib/backbone.py,
           pipeline_lib/errors.py, pipeline_lib/params.py, pipeline_lib/pixels.py, pipeline_lib/storage.py,
           pipeline_lib/datasets/prepared.py, pipeline_lib/recognition/encoder.py,
           pipeline_lib/recognition/transformer.py, pipeline_lib/training/compute.py]
    outs: [data/features]

  student:
    cmd: ${python} -m stages.student
    params: [seed, precision, distillation, replicas, "budgets.${budget}.pretrained", "budgets.${budget}.student"]
    deps: [data/prepare, data/features, stages/student.py, stages/_replicas.py, stages/_stage.py,
           pipeline_lib/backbone.py, pipeline_lib/errors.py, pipeline_lib/params.py, pipeline_lib/pixels.py,
           pipeline_lib/randomness.py, pipeline_lib/storage.py, pipeline_lib/datasets/prepared.py,
           pipeline_lib/recognition/cache.py, pipeline_lib/recognition/encoder.py,
           pipeline_lib/recognition/linear.py, pipeline_lib/recognition/prototypes.py,
           pipeline_lib/recognition/transformer.py, pipeline_lib/recognition/tuning.py,
           pipeline_lib/training/augment.py, pipeline_lib/training/checkpoint.py, pipeline_lib/training/compute.py,
           pipeline_lib/training/loop.py, pipeline_lib/training/replicas.py]
    outs: [data/student]

  masks:
    cmd: ${python} -m stages.masks
    params: [seed]
    deps: [data/prepare, data/trunk, stages/masks.py, stages/_stage.py, pipeline_lib/errors.py,
           pipeline_lib/params.py, pipeline_lib/pixels.py, pipeline_lib/randomness.py, pipeline_lib/storage.py,
           pipeline_lib/datasets/prepared.py, pipeline_lib/recognition/linear.py,
           pipeline_lib/recognition/prototypes.py, pipeline_lib/reconstruction/patches.py,
           pipeline_lib/reconstruction/segmenter.py, pipeline_lib/training/compute.py]
    outs: [data/masks]

  cameras:
    cmd: ${python} -m stages.cameras
    params: [seed]
    deps: [data/prepare, stages/cameras.py, stages/_stage.py, pipeline_lib/errors.py, pipeline_lib/params.py,
           pipeline_lib/randomness.py, pipeline_lib/storage.py, pipeline_lib/datasets/prepared.py,
           pipeline_lib/geometry/cameras.py, pipeline_lib/geometry/sfm.py, pipeline_lib/geometry/sphere.py,
           pipeline_lib/geometry/views.py, pipeline_lib/training/compute.py]
    outs: [data/cameras]

  mesh:
    cmd: ${python} -m stages.mesh
    params: [seed, replicas, mesh, "budgets.${budget}.mesh"]
    deps: [data/prepare, data/trunk, data/masks, data/cameras, stages/mesh.py, stages/_replicas.py,
           stages/_stage.py, pipeline_lib/errors.py, pipeline_lib/params.py, pipeline_lib/pixels.py,
           pipeline_lib/randomness.py, pipeline_lib/storage.py, pipeline_lib/datasets/prepared.py,
           pipeline_lib/geometry/cameras.py, pipeline_lib/geometry/outline.py, pipeline_lib/geometry/raster.py,
           pipeline_lib/geometry/sfm.py, pipeline_lib/geometry/silhouette.py, pipeline_lib/geometry/sphere.py,
           pipeline_lib/reconstruction/fit.py, pipeline_lib/reconstruction/network.py,
           pipeline_lib/reconstruction/patches.py, pipeline_lib/reconstruction/refinement.py,
           pipeline_lib/reconstruction/training.py, pipeline_lib/training/checkpoint.py,
           pipeline_lib/training/compute.py, pipeline_lib/training/loop.py, pipeline_lib/training/replicas.py]
    outs: [data/mesh]

  renders:
    cmd: ${python} -m stages.renders
    params: [seed, "budgets.${budget}.renders"]
    deps: [data/prepare, data/trunk, data/masks, data/mesh, stages/renders.py, stages/_stage.py, stages/_studio.py,
           pipeline_lib/errors.py, pipeline_lib/params.py, pipeline_lib/pixels.py, pipeline_lib/randomness.py,
           pipeline_lib/storage.py, pipeline_lib/datasets/images.py, pipeline_lib/datasets/prepared.py,
           pipeline_lib/geometry/cameras.py, pipeline_lib/geometry/outline.py, pipeline_lib/geometry/raster.py,
           pipeline_lib/geometry/sphere.py, pipeline_lib/geometry/views.py, pipeline_lib/reconstruction/network.py,
           pipeline_lib/reconstruction/patches.py, pipeline_lib/reconstruction/refinement.py,
           pipeline_lib/reconstruction/renders.py, pipeline_lib/reconstruction/studio.py,
           pipeline_lib/reconstruction/texture.py, pipeline_lib/training/compute.py]
    outs: [data/renders]

  hallucinate:
    cmd: ${python} -m stages.hallucinate
    params: [seed, hallucinate, "budgets.${budget}.hallucinate"]
    deps: [data/prepare, data/trunk, data/masks, data/mesh, stages/hallucinate.py, stages/_stage.py,
           stages/_studio.py, pipeline_lib/errors.py, pipeline_lib/params.py, pipeline_lib/pixels.py,
           pipeline_lib/randomness.py, pipeline_lib/storage.py, pipeline_lib/datasets/images.py,
           pipeline_lib/datasets/prepared.py, pipeline_lib/geometry/cameras.py, pipeline_lib/geometry/outline.py,
           pipeline_lib/geometry/raster.py, pipeline_lib/geometry/sphere.py, pipeline_lib/geometry/views.py,
           pipeline_lib/reconstruction/hallucination.py, pipeline_lib/reconstruction/network.py,
           pipeline_lib/reconstruction/patches.py, pipeline_lib/reconstruction/refinement.py,
           pipeline_lib/reconstruction/renders.py, pipeline_lib/reconstruction/studio.py,
           pipeline_lib/reconstruction/texture.py, pipeline_lib/training/compute.py]
    outs: [data/hallucinate]

  cluster:
    cmd: ${python} -m stages.cluster
    params: [seed, "budgets.${budget}.cluster"]
    deps: [data/hallucinate, stages/cluster.py, stages/_stage.py, pipeline_lib/errors.py, pipeline_lib/params.py,
           pipeline_lib/randomness.py, pipeline_lib/storage.py, pipeline_lib/reconstruction/renders.py,
           pipeline_lib/selection/clusters.py]
    outs: [data/cluster]

  classifier:
    cmd: ${python} -m stages.classifier
    params: [seed, precision, classifier, "budgets.${budget}.classifier"]
    deps: [data/prepare, stages/classifier.py, stages/_stage.py, pipeline_lib/errors.py, pipeline_lib/params.py,
           pipeline_lib/pixels.py, pipeline_lib/randomness.py, pipeline_lib/storage.py,
           pipeline_lib/datasets/prepared.py, pipeline_lib/recognition/prototypes.py,
           pipeline_lib/selection/classifier.py, pipeline_lib/training/augment.py,
           pipeline_lib/training/checkpoint.py, pipeline_lib/training/compute.py, pipeline_lib/training/loop.py,
           pipeline_lib/training/replicas.py]
    outs: [data/classifier]

  select:
    cmd: ${python} -m stages.select
    params: [seed, precision, classifier, select, "budgets.${budget}.select"]
    deps: [data/prepare, data/hallucinate, data/cluster, data/classifier, stages/select.py, stages/_stage.py,
           pipeline_lib/errors.py, pipeline_lib/params.py, pipeline_lib/pixels.py, pipeline_lib/randomness.py,
           pipeline_lib/storage.py, pipeline_lib/datasets/prepared.py, pipeline_lib/recognition/prototypes.py,
           pipeline_lib/reconstruction/renders.py, pipeline_lib/selection/classifier.py,
           pipeline_lib/selection/self_paced.py, pipeline_lib/training/augment.py,
           pipeline_lib/training/checkpoint.py, pipeline_lib/training/compute.py, pipeline_lib/training/loop.py,
           pipeline_lib/training/replicas.py]
    outs: [data/select]

  describe:
    cmd: ${python} -m stages.describe
    params: [seed, precision, bowtie, "budgets.${budget}.weigh"]
    deps: [data/prepare, data/student, data/hallucinate, data/select, stages/describe.py, stages/_stage.py,
           pipeline_lib/backbone.py, pipeline_lib/errors.py, pipeline_lib/params.py, pipeline_lib/pixels.py,
           pipeline_lib/randomness.py, pipeline_lib/storage.py, pipeline_lib/datasets/prepared.py,
           pipeline_lib/recognition/encoder.py, pipeline_lib/recognition/enrolment.py,
           pipeline_lib/recognition/head.py, pipeline_lib/recognition/prototypes.py,
           pipeline_lib/recognition/support.py, pipeline_lib/recognition/transformer.py,
           pipeline_lib/reconstruction/renders.py, pipeline_lib/training/augment.py,
           pipeline_lib/training/compute.py]
    outs: [data/describe]

  bowtie:
    cmd: ${python} -m stages.bowtie
    params: [seed, precision, lambda_cat, lambda_id, replicas, bowtie, "budgets.${budget}.bowtie",
             "budgets.${budget}.pretrained"]
    deps: [data/prepare, data/student, data/masks, data/cameras, data/renders, stages/bowtie.py, stages/_joint.py,
           stages/_replicas.py, stages/_stage.py, pipeline_lib/backbone.py, pipeline_lib/errors.py,
           pipeline_lib/params.py, pipeline_lib/pictures.py, pipeline_lib/pixels.py, pipeline_lib/randomness.py,
           pipeline_lib/storage.py, pipeline_lib/datasets/prepared.py, pipeline_lib/geometry/cameras.py,
           pipeline_lib/geometry/views.py, pipeline_lib/recognition/encoder.py, pipeline_lib/recognition/head.py,
           pipeline_lib/recognition/prototypes.py, pipeline_lib/recognition/support.py,
           pipeline_lib/recognition/transformer.py, pipeline_lib/reconstruction/renders.py,
           pipeline_lib/synthesis/bowtie.py, pipeline_lib/synthesis/discriminator.py,
           pipeline_lib/synthesis/episodic.py, pipeline_lib/synthesis/generator.py, pipeline_lib/synthesis/pool.py,
           pipeline_lib/synthesis/spectral.py, pipeline_lib/synthesis/training.py, pipeline_lib/training/augment.py,
           pipeline_lib/training/checkpoint.py, pipeline_lib/training/compute.py, pipeline_lib/training/loop.py,
           pipeline_lib/training/replicas.py]
    outs: [data/bowtie]

  weigh:
    cmd: ${python} -m stages.weigh
    params: [seed, precision, bowtie, "budgets.${budget}.weigh"]
    deps: [data/prepare, data/student, data/describe, data/bowtie, stages/weigh.py, stages/_stage.py,
           pipeline_lib/backbone.py, pipeline_lib/errors.py, pipeline_lib/params.py, pipeline_lib/pixels.py,
           pipeline_lib/randomness.py, pipeline_lib/storage.py, pipeline_lib/datasets/prepared.py,
           pipeline_lib/geometry/cameras.py, pipeline_lib/geometry/views.py, pipeline_lib/recognition/encoder.py,
           pipeline_lib/recognition/enrolment.py, pipeline_lib/recognition/head.py,
           pipeline_lib/recognition/prototypes.py, pipeline_lib/recognition/support.py,
           pipeline_lib/recognition/transformer.py, pipeline_lib/synthesis/bowtie.py,
           pipeline_lib/synthesis/generator.py, pipeline_lib/training/compute.py]
    outs: [data/weigh]

  finetune:
    cmd: ${python} -m stages.finetune
    params: [seed, precision, lambda_cat, lambda_id, bowtie, "budgets.${budget}.finetune"]
    deps: [data/prepare, data/student, data/masks, data/hallucinate, data/select, data/describe, data/bowtie,
           stages/finetune.py, stages/_joint.py, stages/_stage.py, pipeline_lib/backbone.py, pipeline_lib/errors.py,
           pipeline_lib/params.py, pipeline_lib/pictures.py, pipeline_lib/pixels.py, pipeline_lib/randomness.py,
           pipeline_lib/storage.py, pipeline_lib/datasets/prepared.py, pipeline_lib/geometry/cameras.py,
           pipeline_lib/geometry/views.py, pipeline_lib/recognition/encoder.py, pipeline_lib/recognition/head.py,
           pipeline_lib/recognition/prototypes.py, pipeline_lib/recognition/support.py,
           pipeline_lib/recognition/transformer.py, pipeline_lib/reconstruction/renders.py,
           pipeline_lib/synthesis/bowtie.py, pipeline_lib/synthesis/discriminator.py,
           pipeline_lib/synthesis/episodic.py, pipeline_lib/synthesis/generator.py, pipeline_lib/synthesis/pool.py,
           pipeline_lib/synthesis/spectral.py, pipeline_lib/synthesis/training.py, pipeline_lib/training/augment.py,
           pipeline_lib/training/checkpoint.py, pipeline_lib/training/compute.py, pipeline_lib/training/loop.py,
           pipeline_lib/training/replicas.py]
    outs: [data/finetune]

  judges:
    cmd: ${python} -m stages.judges
    params: [seed, precision, "budgets.${budget}.judges", "budgets.${budget}.pretrained"]
    deps: [data/prepare, data/cameras, stages/judges.py, stages/_stage.py, pipeline_lib/backbone.py,
           pipeline_lib/errors.py, pipeline_lib/params.py, pipeline_lib/pixels.py, pipeline_lib/randomness.py,
           pipeline_lib/storage.py, pipeline_lib/datasets/prepared.py, pipeline_lib/evaluation/distributions.py,
           pipeline_lib/evaluation/inception.py, pipeline_lib/evaluation/judges.py,
           pipeline_lib/evaluation/synthesis.py, pipeline_lib/geometry/cameras.py, pipeline_lib/geometry/sfm.py,
           pipeline_lib/geometry/sphere.py, pipeline_lib/geometry/views.py, pipeline_lib/recognition/head.py,
           pipeline_lib/recognition/linear.py, pipeline_lib/recognition/prototypes.py,
           pipeline_lib/recognition/support.py, pipeline_lib/synthesis/bowtie.py,
           pipeline_lib/synthesis/generator.py, pipeline_lib/training/checkpoint.py,
           pipeline_lib/training/compute.py, pipeline_lib/training/loop.py, pipeline_lib/training/replicas.py]
    outs: [data/judges]

  score_recognition:
    cmd: ${python} -m stages.score_recognition
    params: [seed, "budgets.${budget}.pretrained", "budgets.${budget}.student", "budgets.${budget}.trunk"]
    deps: [data/prepare, data/trunk, data/features, data/student, data/bowtie, data/weigh, data/finetune,
           stages/score_recognition.py, stages/_stage.py, pipeline_lib/errors.py, pipeline_lib/params.py,
           pipeline_lib/pixels.py, pipeline_lib/randomness.py, pipeline_lib/storage.py,
           pipeline_lib/datasets/prepared.py, pipeline_lib/evaluation/accuracy.py,
           pipeline_lib/evaluation/details.py, pipeline_lib/geometry/cameras.py, pipeline_lib/geometry/views.py,
           pipeline_lib/recognition/enrolment.py, pipeline_lib/recognition/head.py,
           pipeline_lib/recognition/prototypes.py, pipeline_lib/recognition/support.py,
           pipeline_lib/synthesis/bowtie.py, pipeline_lib/synthesis/generator.py, pipeline_lib/training/compute.py]
    outs: [data/score_recognition]

  score_selection:
    cmd: ${python} -m stages.score_selection
    params: [seed, precision, classifier, "budgets.${budget}.pretrained"]
    deps: [data/prepare, data/hallucinate, data/classifier, data/select, stages/score_selection.py,
           stages/_stage.py, pipeline_lib/errors.py, pipeline_lib/params.py, pipeline_lib/pictures.py,
           pipeline_lib/pixels.py, pipeline_lib/randomness.py, pipeline_lib/storage.py,
           pipeline_lib/datasets/images.py, pipeline_lib/datasets/prepared.py, pipeline_lib/evaluation/accuracy.py,
           pipeline_lib/evaluation/details.py, pipeline_lib/evaluation/sheets.py, pipeline_lib/geometry/cameras.py,
           pipeline_lib/geometry/outline.py, pipeline_lib/geometry/raster.py, pipeline_lib/geometry/sphere.py,
           pipeline_lib/geometry/views.py, pipeline_lib/recognition/head.py, pipeline_lib/recognition/prototypes.py,
           pipeline_lib/recognition/support.py, pipeline_lib/reconstruction/network.py,
           pipeline_lib/reconstruction/patches.py, pipeline_lib/reconstruction/refinement.py,
           pipeline_lib/reconstruction/renders.py, pipeline_lib/reconstruction/studio.py,
           pipeline_lib/reconstruction/texture.py, pipeline_lib/selection/classifier.py,
           pipeline_lib/selection/self_paced.py, pipeline_lib/synthesis/bowtie.py,
           pipeline_lib/synthesis/generator.py, pipeline_lib/training/augment.py,
           pipeline_lib/training/checkpoint.py, pipeline_lib/training/compute.py, pipeline_lib/training/loop.py,
           pipeline_lib/training/replicas.py]
    outs: [data/score_selection]

  score_meshes:
    cmd: ${python} -m stages.score_meshes
    params: [seed, "budgets.${budget}.source"]
    deps: [data/prepare, data/trunk, data/masks, data/mesh, stages/score_meshes.py, stages/_stage.py,
           stages/_studio.py, pipeline_lib/errors.py, pipeline_lib/params.py, pipeline_lib/pictures.py,
           pipeline_lib/pixels.py, pipeline_lib/randomness.py, pipeline_lib/storage.py, pipeline_lib/birds/album.py,
           pipeline_lib/birds/anatomy.py, pipeline_lib/birds/camera.py, pipeline_lib/birds/plumage.py,
           pipeline_lib/birds/species.py, pipeline_lib/datasets/images.py, pipeline_lib/datasets/prepared.py,
           pipeline_lib/evaluation/details.py, pipeline_lib/evaluation/sheets.py, pipeline_lib/evaluation/truth.py,
           pipeline_lib/geometry/cameras.py, pipeline_lib/geometry/outline.py, pipeline_lib/geometry/raster.py,
           pipeline_lib/geometry/sphere.py, pipeline_lib/geometry/views.py, pipeline_lib/recognition/head.py,
           pipeline_lib/recognition/prototypes.py, pipeline_lib/recognition/support.py,
           pipeline_lib/reconstruction/fit.py, pipeline_lib/reconstruction/network.py,
           pipeline_lib/reconstruction/patches.py, pipeline_lib/reconstruction/refinement.py,
           pipeline_lib/reconstruction/renders.py, pipeline_lib/reconstruction/studio.py,
           pipeline_lib/reconstruction/texture.py, pipeline_lib/synthesis/bowtie.py,
           pipeline_lib/synthesis/generator.py, pipeline_lib/training/compute.py]
    outs: [data/score_meshes]

  score_synthesis:
    cmd: ${python} -m stages.score_synthesis
    params: [seed, precision, bowtie, "budgets.${budget}.evaluate", "budgets.${budget}.pretrained"]
    deps: [data/prepare, data/student, data/cameras, data/bowtie, data/finetune, data/judges,
           stages/score_synthesis.py, stages/_stage.py, pipeline_lib/backbone.py, pipeline_lib/errors.py,
           pipeline_lib/params.py, pipeline_lib/pictures.py, pipeline_lib/pixels.py, pipeline_lib/randomness.py,
           pipeline_lib/storage.py, pipeline_lib/datasets/images.py, pipeline_lib/datasets/prepared.py,
           pipeline_lib/evaluation/details.py, pipeline_lib/evaluation/distributions.py,
           pipeline_lib/evaluation/inception.py, pipeline_lib/evaluation/judges.py,
           pipeline_lib/evaluation/sheets.py, pipeline_lib/evaluation/synthesis.py,
           pipeline_lib/geometry/cameras.py, pipeline_lib/geometry/outline.py, pipeline_lib/geometry/raster.py,
           pipeline_lib/geometry/sphere.py, pipeline_lib/geometry/views.py, pipeline_lib/recognition/head.py,
           pipeline_lib/recognition/linear.py, pipeline_lib/recognition/prototypes.py,
           pipeline_lib/recognition/support.py, pipeline_lib/reconstruction/network.py,
           pipeline_lib/reconstruction/patches.py, pipeline_lib/reconstruction/refinement.py,
           pipeline_lib/reconstruction/renders.py, pipeline_lib/reconstruction/studio.py,
           pipeline_lib/reconstruction/texture.py, pipeline_lib/synthesis/bowtie.py,
           pipeline_lib/synthesis/generator.py, pipeline_lib/training/checkpoint.py,
           pipeline_lib/training/compute.py, pipeline_lib/training/loop.py, pipeline_lib/training/replicas.py]
    outs: [data/score_synthesis]

  evaluate:
    cmd: ${python} -m stages.evaluate
    deps: [data/score_recognition, data/score_selection, data/score_meshes, data/score_synthesis,
           stages/evaluate.py, stages/_stage.py, pipeline_lib/errors.py, pipeline_lib/params.py,
           pipeline_lib/storage.py, pipeline_lib/datasets/prepared.py, pipeline_lib/evaluation/details.py]
    outs: [data/evaluate]
    metrics:
      - metrics/summary.json: {cache: false}

  export:
    cmd: ${python} -m stages.export
    params: [bowtie]
    deps: [data/prepare, data/trunk, data/teacher, data/student, data/masks, data/mesh, data/bowtie,
           stages/export.py, stages/_stage.py, pipeline_lib/backbone.py, pipeline_lib/errors.py,
           pipeline_lib/model.py, pipeline_lib/params.py, pipeline_lib/pixels.py, pipeline_lib/storage.py,
           pipeline_lib/datasets/prepared.py, pipeline_lib/recognition/domain.py,
           pipeline_lib/recognition/encoder.py, pipeline_lib/recognition/prototypes.py,
           pipeline_lib/recognition/transformer.py]
    outs: [data/export]

  report:
    cmd: ${python} -m stages.report
    deps: [data/teacher, data/student, data/mesh, data/classifier, data/select, data/bowtie, data/evaluate,
           stages/report.py, stages/_stage.py, pipeline_lib/errors.py, pipeline_lib/params.py,
           pipeline_lib/pictures.py, pipeline_lib/storage.py, pipeline_lib/datasets/prepared.py,
           pipeline_lib/evaluation/details.py, pipeline_lib/evaluation/report.py, pipeline_lib/evaluation/tables.py,
           pipeline_lib/evaluation/report.html]
    outs: [data/report]

plots:
  - Accuracy by shots:
      template: simple
      x: k
      y: {data/evaluate/accuracy.csv: [top1, frozen_top1, top1_64px, frozen_top1_64px]}
  - View error by azimuth:
      template: simple
      x: azimuth_deg
      y: {data/evaluate/view_error.csv: error_deg}
  - data/teacher/curves.csv: {template: simple, x: step, y: classification}
  - data/student/curves.csv: {template: simple, x: step, y: feature}
  - data/mesh/curves.csv: {template: simple, x: step, y: [keypoints, camera, mask, outline]}
  - data/classifier/curves.csv: {template: simple, x: step, y: classification}
  - data/bowtie/curves.csv:
      template: simple
      x: step
      y: [gan_discriminator, gan_generator, identity_generator, categorical, recognition, reconstruction]
  - data/evaluate/pictures

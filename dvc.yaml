# Each stage lists the parameters, inputs and packages that it uses, and no others: tests/test_graph.py checks all three.
# One with `meta: trains` keeps checkpoints.
vars:
  # Finds the virtual environment without activating it. The MALLOC settings stop glibc from handing each large
  # tensor back to the kernel, which otherwise takes a fifth of the time of CPU convolutions.
  - python: >-
      PATH="$DVC_ROOT/.venv/bin:$PATH" MALLOC_ARENA_MAX=1 MALLOC_MMAP_THRESHOLD_=268435456
      MALLOC_TRIM_THRESHOLD_=1073741824 python

stages:
  check:
    cmd: ${python} -m stages.check
    params: [{params.yaml: }]
    deps: [stages/check.py, stages/_shared, pipeline_lib]
    outs: [data/check]

  source:
    cmd: ${python} -m stages.source
    params: [seed, data_root, dataset, "budgets.${budget}.source"]
    # Depending on data_root makes DVC refuse, as a cycle, a root inside any folder that it would wipe.
    deps: [data/check, "${data_root}", stages/source.py, stages/_shared, pipeline_lib/core, pipeline_lib/geometry,
           pipeline_lib/datasets, pipeline_lib/birds]
    outs: [data/source]

  prepare:
    cmd: ${python} -m stages.prepare
    params: [seed, data_root, dataset, split, "budgets.${budget}.prepare"]
    deps: [data/source, "${data_root}", stages/prepare.py, stages/_shared, pipeline_lib/core, pipeline_lib/datasets]
    outs: [data/prepare]

  trunk:
    cmd: ${python} -m stages.trunk
    params: [seed, precision, device, "budgets.${budget}.pretrained", "budgets.${budget}.trunk"]
    deps: [data/prepare, stages/trunk.py, stages/_shared, pipeline_lib/core, pipeline_lib/training,
           pipeline_lib/datasets, pipeline_lib/recognition]
    outs: [data/trunk]

  teacher:
    cmd: ${python} -m stages.teacher
    meta: trains
    params: [seed, precision, device, replicas, "budgets.${budget}.teacher"]
    deps: [data/prepare, data/trunk, stages/teacher.py, stages/_shared, pipeline_lib/core, pipeline_lib/training,
           pipeline_lib/datasets, pipeline_lib/fewshot, pipeline_lib/recognition]
    outs: [data/teacher]

  features:
    cmd: ${python} -m stages.features
    params: [seed, precision, device, "budgets.${budget}.features", "budgets.${budget}.pretrained"]
    deps: [data/prepare, data/trunk, data/teacher, stages/features.py, stages/_shared, pipeline_lib/core,
           pipeline_lib/training, pipeline_lib/datasets, pipeline_lib/fewshot, pipeline_lib/recognition]
    outs: [data/features]

  student:
    cmd: ${python} -m stages.student
    meta: trains
    params: [seed, precision, device, distillation, replicas, "budgets.${budget}.pretrained",
             "budgets.${budget}.student"]
    deps: [data/prepare, data/teacher, stages/student.py, stages/_shared, pipeline_lib/core, pipeline_lib/training,
           pipeline_lib/datasets, pipeline_lib/fewshot, pipeline_lib/recognition]
    outs: [data/student]

  annotate:
    cmd: ${python} -m stages.annotate
    params: [seed, device]
    deps: [data/prepare, data/trunk, stages/annotate.py, stages/_shared, pipeline_lib/core, pipeline_lib/geometry,
           pipeline_lib/datasets, pipeline_lib/reconstruction]
    outs: [data/annotate]

  mesh:
    cmd: ${python} -m stages.mesh
    meta: trains
    params: [seed, device, mesh, replicas, "budgets.${budget}.completion", "budgets.${budget}.mesh",
             "budgets.${budget}.renders"]
    deps: [data/prepare, data/trunk, data/annotate, stages/mesh.py, stages/_shared, pipeline_lib/core,
           pipeline_lib/geometry, pipeline_lib/training, pipeline_lib/datasets, pipeline_lib/fewshot,
           pipeline_lib/reconstruction]
    outs: [data/mesh]

  hallucinate:
    cmd: ${python} -m stages.hallucinate
    params: [seed, device, hallucinate, "budgets.${budget}.hallucinate"]
    deps: [data/prepare, data/trunk, data/annotate, data/mesh, stages/hallucinate.py, stages/_shared, pipeline_lib/core,
           pipeline_lib/geometry, pipeline_lib/training, pipeline_lib/datasets, pipeline_lib/reconstruction]
    outs: [data/hallucinate]

  cluster:
    cmd: ${python} -m stages.cluster
    params: [seed, "budgets.${budget}.cluster"]
    deps: [data/hallucinate, stages/cluster.py, stages/_shared, pipeline_lib/core, pipeline_lib/training,
           pipeline_lib/selection]
    outs: [data/cluster]

  classifier:
    cmd: ${python} -m stages.classifier
    meta: trains
    params: [seed, precision, device, classifier, "budgets.${budget}.classifier"]
    deps: [data/prepare, stages/classifier.py, stages/_shared, pipeline_lib/core, pipeline_lib/training,
           pipeline_lib/datasets, pipeline_lib/selection]
    outs: [data/classifier]

  select:
    cmd: ${python} -m stages.select
    meta: trains
    params: [seed, precision, device, classifier, select, "budgets.${budget}.select"]
    deps: [data/prepare, data/hallucinate, data/cluster, data/classifier, stages/select.py, stages/_shared,
           pipeline_lib/core, pipeline_lib/training, pipeline_lib/datasets, pipeline_lib/selection]
    outs: [data/select]

  describe:
    cmd: ${python} -m stages.describe
    params: [seed, precision, device, "budgets.${budget}.weigh"]
    deps: [data/prepare, data/student, data/hallucinate, data/select, stages/describe.py, stages/_shared,
           pipeline_lib/core, pipeline_lib/training, pipeline_lib/datasets, pipeline_lib/fewshot,
           pipeline_lib/recognition]
    outs: [data/describe]

  bowtie:
    cmd: ${python} -m stages.bowtie
    meta: trains
    params: [seed, precision, device, bowtie, lambda_cat, lambda_id, replicas, "budgets.${budget}.bowtie",
             "budgets.${budget}.pretrained"]
    deps: [data/prepare, data/student, data/annotate, data/mesh, stages/bowtie.py, stages/_shared, pipeline_lib/core,
           pipeline_lib/geometry, pipeline_lib/training, pipeline_lib/datasets, pipeline_lib/fewshot,
           pipeline_lib/recognition, pipeline_lib/reconstruction, pipeline_lib/synthesis]
    outs: [data/bowtie]

  finetune:
    cmd: ${python} -m stages.finetune
    meta: trains
    params: [seed, precision, device, bowtie, lambda_cat, lambda_id, "budgets.${budget}.finetune",
             "budgets.${budget}.weigh"]
    deps: [data/prepare, data/trunk, data/features, data/student, data/annotate, data/mesh, data/hallucinate,
           data/describe, data/bowtie, stages/finetune.py, stages/_shared, pipeline_lib/core, pipeline_lib/geometry,
           pipeline_lib/training, pipeline_lib/datasets, pipeline_lib/fewshot, pipeline_lib/recognition,
           pipeline_lib/reconstruction, pipeline_lib/synthesis]
    outs: [data/finetune]

  judges:
    cmd: ${python} -m stages.judges
    meta: trains
    params: [seed, precision, device, "budgets.${budget}.judges", "budgets.${budget}.pretrained"]
    deps: [data/prepare, data/annotate, stages/judges.py, stages/_shared, pipeline_lib/core, pipeline_lib/geometry,
           pipeline_lib/training, pipeline_lib/datasets, pipeline_lib/evaluation]
    outs: [data/judges]

  score_recognition:
    cmd: ${python} -m stages.score_recognition
    params: [seed, "budgets.${budget}.features", "budgets.${budget}.pretrained", "budgets.${budget}.student",
             "budgets.${budget}.trunk"]
    deps: [data/prepare, data/trunk, data/teacher, data/features, data/student, data/bowtie, data/finetune,
           stages/score_recognition.py, stages/_shared, pipeline_lib/core, pipeline_lib/training, pipeline_lib/datasets,
           pipeline_lib/fewshot, pipeline_lib/recognition, pipeline_lib/reconstruction, pipeline_lib/synthesis,
           pipeline_lib/evaluation]
    outs: [data/score_recognition]

  score_selection:
    cmd: ${python} -m stages.score_selection
    params: [seed, precision, device, classifier, "budgets.${budget}.pretrained"]
    deps: [data/prepare, data/hallucinate, data/classifier, data/select, stages/score_selection.py, stages/_shared,
           pipeline_lib/core, pipeline_lib/training, pipeline_lib/datasets, pipeline_lib/fewshot,
           pipeline_lib/selection, pipeline_lib/evaluation]
    outs: [data/score_selection]

  score_meshes:
    cmd: ${python} -m stages.score_meshes
    params: [seed, device, "budgets.${budget}.source"]
    deps: [data/prepare, data/trunk, data/annotate, data/mesh, stages/score_meshes.py, stages/_shared,
           pipeline_lib/core, pipeline_lib/geometry, pipeline_lib/training, pipeline_lib/datasets, pipeline_lib/birds,
           pipeline_lib/reconstruction, pipeline_lib/evaluation]
    outs: [data/score_meshes]

  score_synthesis:
    cmd: ${python} -m stages.score_synthesis
    params: [seed, precision, device, bowtie, "budgets.${budget}.evaluate", "budgets.${budget}.pretrained"]
    deps: [data/prepare, data/trunk, data/student, data/annotate, data/mesh, data/bowtie, data/finetune, data/judges,
           stages/score_synthesis.py, stages/_shared, pipeline_lib/core, pipeline_lib/geometry, pipeline_lib/training,
           pipeline_lib/datasets, pipeline_lib/fewshot, pipeline_lib/recognition, pipeline_lib/reconstruction,
           pipeline_lib/synthesis, pipeline_lib/evaluation]
    outs: [data/score_synthesis]

  evaluate:
    cmd: ${python} -m stages.evaluate
    deps: [data/score_recognition, data/score_selection, data/score_meshes, data/score_synthesis, stages/evaluate.py,
           stages/_shared, pipeline_lib/core, pipeline_lib/evaluation]
    outs: [data/evaluate]
    metrics:
      - metrics/summary.json: {cache: false}

  export:
    cmd: ${python} -m stages.export
    deps: [data/teacher, data/features, data/student, data/annotate, data/mesh, data/bowtie, data/finetune,
           stages/export.py, stages/_shared, pipeline_lib/core]
    outs: [data/export]

  report:
    cmd: ${python} -m stages.report
    deps: [data/teacher, data/student, data/mesh, data/classifier, data/select, data/bowtie, data/evaluate,
           stages/report.py, stages/_shared, pipeline_lib/core, pipeline_lib/evaluation]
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

dataset: builtin          # builtin, cub, nabirds or folder
data_root: data/photos    # your data; while this folder is empty, builtin is drawn and cub is downloaded
budget: demo              # which of the budgets below sets the sizes
seed: 0
device: auto              # a GPU if there is one; or cpu, cuda or mps
precision: auto           # the quickest that the hardware has, down to 8 bits; or float32, or bfloat16
lambda_cat: 1.0           # weight of the categorical loss (FBNet eq. 5)
lambda_id: 10.0           # weight of the identity loss (FBNet eq. 5)
distillation: true        # false trains the student on class labels instead (FBNet table 4)

replicas:                 # with more than one in all, teacher, student, mesh and bowtie train through torchrun
  per_machine: 1          # one for each GPU
  machines: 1
  rendezvous: localhost:29400   # with several machines: the host and port of one that all can reach

split:
  # auto: classes whose id divides by 4 (NABirds: 205 of 555, drawn). Or how many to draw, or a list of names or ids.
  novel_classes: auto
  shots: [1, 5]
  test_fraction: 0.25
  validation_class_fraction: 0.133    # of base classes: 20 of CUB's 150
  validation_photo_fraction: 0.1      # of base training photos

mesh:                     # loss weights
  keypoints: 10.0
  camera: 1.0
  mask: 20.0
  deformation: 0.15
  smoothness: 7.0
  assignment: 0.02
  outline: 4.0
  visibility: 3.0
  pose: 0.3
  folds: 5.0
  roundness: 8.0

hallucinate:
  view_range_deg: [-30, 30]   # per axis, from the shot's own camera; the paper has [0, 30]
  mirror: true                # whether half of the views are from the object's other side

classifier:
  learner: shallow        # who learns from the picks: the shallow classifier that ranks them, or a resnet

select:                   # these values are the paper's "SPL w/ all"
  branches: [view, pose]
  self_paced: true        # false picks at random
  balanced: true          # one pick from each branch a round, instead of one from all
  discard_clusters: true
  controls: true          # whether the baselines and our own picks are trained beside the paper's

bowtie:
  rule: prototypes        # how a query meets the support set: prototypes, neighbours (Matching Net) or linear
  context: false          # whether embeddings attend to the support set, as in Matching Net
  generator: true         # false trains the recogniser alone
  architecture: guided    # by the photo's mesh, if there are cameras and renders; or hologan, as in FBNet
  condition: head         # what the generator is told: the output of the head or of the student, or only noise
  shared_head: false      # whether the generator's losses train the head too (multi-task learning)
  cameras: true           # whether fakes are made at their photos' keypoint cameras, or at random angles
  renders: true           # whether mesh renders teach the generator and join the support set
  lambda_reconstruction: 5.0    # weight of the loss that ties a view to its photo or mesh render
  render_weight: 0.3            # what a render counts for in that loss, against 1 for a photo
  synthetic_weight: 0.3         # of synthetic images in training; unless it is 0, `weigh` chooses it for enrolment
  n_support: 5
  head_learning_rate: 0.00001   # the paper has 0.00005, which over a long run fits base classes too closely

# docs/pipeline.md explains each key.
budgets:
  test:                   # offline, with random weights
    pretrained: false
    source: {species: 8, photos_per_species: 10, image_px: 64}
    prepare: {high_px: 64, low_px: 32, trials: 3, trained_trials: 2}
    trunk: {backbone: test_vit, input_px: 64, tuned_blocks: 1, from_scratch: false, feature_width: 16}
    teacher: {steps: 4, batch_size: 8, learning_rate: 0.001}
    features: {backbones: [test_vit]}
    student: {backbone: test_vit, input_px: 32, tuned_blocks: 1, from_scratch: false, steps: 4, batch_size: 8,
              learning_rate: 0.001}
    mesh: {width: 8, subdivisions: 2, steps: 8, batch_size: 8, learning_rate: 0.002}
    completion: {width: 8, photos: 16, steps: 4, batch_size: 4, learning_rate: 0.002}
    renders: {views_per_photo: 1}
    hallucinate: {views: 3, poses: 3, base_poses: 8}
    cluster: {clusters: 2}
    classifier: {width: 8, steps: 4, batch_size: 8, learning_rate: 0.001}
    select: {rounds: 2, round_steps: 2, batch_size: 8, learning_rate: 0.001}
    bowtie: {width: 8, critic_backbone: test_resnet, steps: 4, batch_size: 4, render_batch_size: 2,
             categorical_batch_size: 2, categorical_interval: 1, learning_rate: 0.0006}
    weigh: {fakes_per_shot: 2, draws: 4}
    finetune: {steps: 2, batch_size: 2, render_batch_size: 2, categorical_batch_size: 2, categorical_interval: 1,
               learning_rate: 0.0002}
    judges: {backbone: test_resnet, input_px: 64, fid_network: test_resnet, fid_images: 12, dino_network: test_vit,
             steps: 4, batch_size: 8, learning_rate: 0.001}
    evaluate: {azimuths: 6}

  demo:                   # minutes on 2 cores
    pretrained: true
    source: {species: 40, photos_per_species: 24, image_px: 160}
    prepare: {high_px: 140, low_px: 64, trials: 20, trained_trials: 3}
    trunk: {backbone: timm/vit_small_patch14_dinov2.lvd142m, input_px: 140, tuned_blocks: 2, from_scratch: false,
            feature_width: 64}
    teacher: {steps: 60, batch_size: 32, learning_rate: 0.0001}
    features: {backbones: [timm/vit_small_patch14_dinov2.lvd142m]}
    student: {backbone: timm/vit_small_patch14_dinov2.lvd142m, input_px: 70, tuned_blocks: 4, from_scratch: false,
              steps: 80, batch_size: 32, learning_rate: 0.0001}
    mesh: {width: 48, subdivisions: 3, steps: 1000, batch_size: 16, learning_rate: 0.002}
    completion: {width: 16, photos: 600, steps: 400, batch_size: 16, learning_rate: 0.002}
    renders: {views_per_photo: 2}
    hallucinate: {views: 6, poses: 10, base_poses: 128}
    cluster: {clusters: 6}
    classifier: {width: 16, steps: 400, batch_size: 32, learning_rate: 0.001}
    select: {rounds: 4, round_steps: 60, batch_size: 32, learning_rate: 0.0005}
    bowtie: {width: 16, critic_backbone: timm/resnet18.a1_in1k, steps: 700, batch_size: 11, render_batch_size: 3,
             categorical_batch_size: 2, categorical_interval: 1, learning_rate: 0.001}
    weigh: {fakes_per_shot: 4, draws: 50}
    finetune: {steps: 15, batch_size: 10, render_batch_size: 2, categorical_batch_size: 2, categorical_interval: 1,
               learning_rate: 0.0002}
    judges: {backbone: timm/resnet50.a1_in1k, input_px: 128, fid_network: timm/inception_v3.tv_in1k,
             fid_images: 150, dino_network: timm/vit_small_patch14_reg4_dinov2.lvd142m, steps: 300, batch_size: 32,
             learning_rate: 0.002}
    evaluate: {azimuths: 12}

  quick:                  # a first model for real birds: `make quick`
    pretrained: true
    source: {species: 200, photos_per_species: 60, image_px: 256}
    prepare: {high_px: 196, low_px: 64, trials: 4, trained_trials: 2}
    trunk: {backbone: timm/vit_small_patch14_dinov2.lvd142m, input_px: 154, tuned_blocks: 2, from_scratch: false,
            feature_width: 128}
    teacher: {steps: 150, batch_size: 32, learning_rate: 0.0001}
    features: {backbones: [timm/vit_small_patch14_dinov2.lvd142m]}
    student: {backbone: timm/vit_small_patch14_dinov2.lvd142m, input_px: 70, tuned_blocks: 4, from_scratch: false,
              steps: 150, batch_size: 32, learning_rate: 0.0001}
    mesh: {width: 48, subdivisions: 3, steps: 1500, batch_size: 16, learning_rate: 0.003}
    completion: {width: 16, photos: 600, steps: 400, batch_size: 16, learning_rate: 0.002}
    renders: {views_per_photo: 1}
    hallucinate: {views: 4, poses: 4, base_poses: 128}
    cluster: {clusters: 4}
    classifier: {width: 16, steps: 400, batch_size: 32, learning_rate: 0.001}
    select: {rounds: 2, round_steps: 60, batch_size: 32, learning_rate: 0.0005}
    bowtie: {width: 16, critic_backbone: timm/resnet18.a1_in1k, steps: 1200, batch_size: 11, render_batch_size: 3,
             categorical_batch_size: 2, categorical_interval: 1, learning_rate: 0.001}
    weigh: {fakes_per_shot: 2, draws: 50}
    finetune: {steps: 15, batch_size: 10, render_batch_size: 2, categorical_batch_size: 2, categorical_interval: 1,
               learning_rate: 0.0002}
    judges: {backbone: timm/resnet50.a1_in1k, input_px: 128, fid_network: timm/inception_v3.tv_in1k,
             fid_images: 500, dino_network: timm/vit_small_patch14_reg4_dinov2.lvd142m, steps: 500, batch_size: 64,
             learning_rate: 0.002}
    evaluate: {azimuths: 12}

  cpu:                    # all of CUB in about 70 minutes on 2 cores
    pretrained: true
    source: {species: 200, photos_per_species: 60, image_px: 256}
    prepare: {high_px: 196, low_px: 64, trials: 20, trained_trials: 5}
    trunk: {backbone: timm/vit_base_patch14_reg4_dinov2.lvd142m, input_px: 196, tuned_blocks: 2,
            from_scratch: false, feature_width: 256}
    teacher: {steps: 300, batch_size: 32, learning_rate: 0.0001}
    features: {backbones: [timm/vit_small_patch14_dinov2.lvd142m, timm/ViT-B-16-SigLIP2]}
    student: {backbone: timm/vit_base_patch14_reg4_dinov2.lvd142m, input_px: 98, tuned_blocks: 4,
              from_scratch: false, steps: 500, batch_size: 32, learning_rate: 0.0001}
    mesh: {width: 64, subdivisions: 3, steps: 2000, batch_size: 32, learning_rate: 0.003}
    completion: {width: 16, photos: 2000, steps: 1000, batch_size: 32, learning_rate: 0.002}
    renders: {views_per_photo: 2}
    hallucinate: {views: 12, poses: 16, base_poses: 1000}
    cluster: {clusters: 8}
    classifier: {width: 32, steps: 4000, batch_size: 32, learning_rate: 0.001}
    select: {rounds: 8, round_steps: 80, batch_size: 32, learning_rate: 0.0003}
    bowtie: {width: 24, critic_backbone: timm/resnet18.a1_in1k, steps: 6000, batch_size: 13, render_batch_size: 3,
             categorical_batch_size: 4, categorical_interval: 3, learning_rate: 0.0008}
    weigh: {fakes_per_shot: 4, draws: 200}
    finetune: {steps: 60, batch_size: 13, render_batch_size: 3, categorical_batch_size: 4, categorical_interval: 3,
               learning_rate: 0.0002}
    judges: {backbone: timm/resnet50.a1_in1k, input_px: 128, fid_network: timm/inception_v3.tv_in1k,
             fid_images: 2000, dino_network: timm/vit_small_patch14_dinov2.lvd142m, steps: 1500, batch_size: 64,
             learning_rate: 0.002}
    evaluate: {azimuths: 12}

  gpu:                    # full size
    pretrained: true
    source: {species: 200, photos_per_species: 60, image_px: 256}
    prepare: {high_px: 224, low_px: 64, trials: 20, trained_trials: 5}
    trunk: {backbone: timm/vit_base_patch14_reg4_dinov2.lvd142m, input_px: 224, tuned_blocks: 4,
            from_scratch: false, feature_width: 256}
    teacher: {steps: 1000, batch_size: 64, learning_rate: 0.0001}
    features: {backbones: [timm/vit_small_patch14_dinov2.lvd142m, timm/ViT-B-16-SigLIP2]}
    student: {backbone: timm/vit_base_patch14_reg4_dinov2.lvd142m, input_px: 168, tuned_blocks: 12,
              from_scratch: false, steps: 6000, batch_size: 64, learning_rate: 0.00005}
    mesh: {width: 128, subdivisions: 3, steps: 15000, batch_size: 64, learning_rate: 0.001}
    completion: {width: 32, photos: 5000, steps: 10000, batch_size: 64, learning_rate: 0.001}
    renders: {views_per_photo: 8}
    hallucinate: {views: 24, poses: 72, base_poses: 5000}
    cluster: {clusters: 16}
    classifier: {width: 64, steps: 50000, batch_size: 32, learning_rate: 0.001}
    select: {rounds: 10, round_steps: 100, batch_size: 32, learning_rate: 0.0003}
    bowtie: {width: 64, critic_backbone: timm/resnet18.a1_in1k, steps: 60000, batch_size: 56, render_batch_size: 8,
             categorical_batch_size: 32, categorical_interval: 1, learning_rate: 0.0004}
    weigh: {fakes_per_shot: 16, draws: 500}
    finetune: {steps: 300, batch_size: 48, render_batch_size: 8, categorical_batch_size: 32,
               categorical_interval: 1, learning_rate: 0.0001}
    judges: {backbone: timm/resnet50.a1_in1k, input_px: 128, fid_network: timm/inception_v3.tv_in1k,
             fid_images: 2000, dino_network: timm/vit_small_patch14_dinov2.lvd142m, steps: 3000, batch_size: 64,
             learning_rate: 0.002}
    evaluate: {azimuths: 24}

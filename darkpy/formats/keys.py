"""The cfg sections and keys that no layer reads: those that are refused, and those only for training."""

import warnings

from darkpy.errors import DarkpyWarning, suggest
from darkpy.formats.cfg import Section

UNSUPPORTED_SECTIONS = {
    **dict.fromkeys(("rnn", "gru", "lstm", "crnn", "conv_lstm", "history"), "it is a recurrent layer"),
    "normalization": "Darknet computes it wrongly, so there is no right answer to give",
    **dict.fromkeys(("deconvolutional", "implicit", "iseg"), "no Darknet detector or classifier uses it"),
}

# These change inference unless they are 0.
UNSUPPORTED_KEYS = {
    **dict.fromkeys(("xnor", "binary", "bin_output"), "darkpy does not run binarised layers"),
    **dict.fromkeys(("coordconv", "spatial", "maxpool_zero_nonmax"), "Darknet obeys it on a GPU only"),
    **dict.fromkeys(("dontload", "dontloadscales", "numload"), "it leaves part of the layer untrained"),
    **dict.fromkeys(("flatten", "extra"), "no Darknet detector or classifier uses it"),
}

_ANY_LAYER = """stopbackward onlyforward dont_update burnin_update train_only_bn learning_rate clip dontsave
    truth smooth stream wait_stream"""
_YOLO = """jitter random resize max map ignore_thresh truth_thresh iou_thresh iou_thresh_kind iou_loss
    iou_normalizer cls_normalizer obj_normalizer uc_normalizer delta_normalizer objectness_smooth max_delta
    counters_per_class label_smooth_eps focal_loss show_details beta1 embedding_layer track_history_size
    sim_thresh dets_for_track dets_for_show track_ciou_norm"""
_REGION = """thresh map bias_match absolute rescore jitter random resize max log forced focal_loss reorg sqrt
    object_scale noobject_scale class_scale coord_scale mask_scale"""
TRAINING_KEYS = {
    "net": """batch subdivisions time_steps learning_rate_min momentum decay burn_in max_batches max_epochs
        policy step steps scale scales seq_scales gamma power sgdr_cycle sgdr_mult adam b1 b2 eps seen angle
        aspect saturation exposure hue flip blur gaussian_noise min_crop max_crop min_ratio max_ratio center
        mosaic mosaic_bound mixup cutmix label_smooth_eps ema_alpha loss_scale try_fix_nan track augment_speed
        sequential_subdivisions contrastive contrastive_jit_flip contrastive_color unsupervised attention
        adversarial_lr resize_step dynamic_minibatch optimized_memory workspace_size_limit_mb use_cuda_graph
        max_chart_loss show_receptive_field weights_reject_freq equidistant_point random inputs
        badlabels_rejection_percentage num_sigmas_reject_badlabels""",
    "convolutional": "dot sway rotate stretch stretch_sway angle grad_centr reverse assisted_excitation",
    "yolo": _YOLO,
    "gaussian_yolo": _YOLO,
    "region": _REGION,
    "detection": _REGION,
    "dropout": "probability dropblock dropblock_size_rel dropblock_size_abs",
    "crop": "flip angle saturation exposure shift",
    "cost": "type scale ratio",
    "softmax": "noloss",
    "contrastive": "classes temperature yolo_layer cls_normalizer max_delta contrastive_neg_max",
}


def refuse_unsupported(section: Section) -> None:
    if reason := UNSUPPORTED_SECTIONS.get(section.kind):
        raise section.error("", f"is not supported: {reason}")
    for key in section.options:
        if key in UNSUPPORTED_KEYS and section.flag(key):
            raise section.error(key, f"is not supported: {UNSUPPORTED_KEYS[key]}")


def warn_of_unread(section: Section) -> None:
    """Darknet ignores an unknown key too, so the model was trained without it: this is no error."""
    known = section.asked.union(_ANY_LAYER.split(), TRAINING_KEYS.get(section.kind, "").split())
    for key in section.options:
        if key not in known:
            problem = f"is no key of [{section.kind}] and is ignored{suggest(key, known)}"
            warnings.warn(str(section.error(key, problem)), DarkpyWarning, stacklevel=2)
        elif key in section.asked and (later := section.overruled.get(key)):
            problem = f"comes first, so {key}={later.value[:80]} on line {later.line} is ignored"
            warnings.warn(str(section.error(key, problem)), DarkpyWarning, stacklevel=2)

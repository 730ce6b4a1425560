"""Class activation maps (Zhou et al. 2016), for the paper's Figure 7."""

import torch
from torch import Tensor, nn

from camprobe.classifier import Classifier


@torch.inference_mode(False)
@torch.enable_grad()
def activation_maps(classifier: Classifier, rgb: Tensor, label: int) -> Tensor | None:
    """Return B×h×w evidence for `label` on the last feature map, or nothing if the model is not convolutional.

    The channels' weights come from the gradient (Grad-CAM). For a pooled linear head they are that head's
    own, so this is then CAM itself; the gradient also serves heads such as VGG's.
    """
    if sum(isinstance(module, nn.Conv2d) for module in classifier.modules()) < 5:
        return None
    features: list[Tensor] = []

    def keep(module: nn.Module, inputs: object, output: object) -> None:
        if isinstance(output, Tensor) and output.ndim == 4 and min(output.shape[-2:]) > 1:
            features[:] = [output]

    hooks = [module.register_forward_hook(keep) for module in classifier.model.modules()]
    try:
        logits = classifier(rgb.clone().requires_grad_())
    finally:
        for hook in hooks:
            hook.remove()
    (gradient,) = torch.autograd.grad(logits[:, label].sum(), features[0])
    return (gradient.sum((2, 3), keepdim=True) * features[0].detach()).sum(1)

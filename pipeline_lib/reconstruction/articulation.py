"""Turning the two ends of a symmetric shape: in a bird, the head and the tail."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pipeline_lib.geometry.cameras import rotate

_END = 0.2
"""The share of the shape's length within which keypoints belong to an end."""
_REACH = 0.4
"""And the share that an end with only one of them takes."""
_BILL = 0.8
"""The radius of a bill, were it drawn back to the middle of the head, as a share of the head's."""
_LIMITS = ((1.5, 2.5, 1.0), (1.2, 0.15, 0.15))
"""In radians, about each axis. A tail that could swing sideways would excuse a wrong camera."""
_BLEND = 0.06
"""How far round a joint the shape bends."""


class Articulation(nn.Module):
    """Each end is a ball of the mean shape, and turns about the place where that ball's surface cuts the shape."""

    def __init__(self, code_width: int, n_keypoints: int) -> None:
        super().__init__()
        self.centres, self.radii = nn.Buffer(torch.zeros(2, 3)), nn.Buffer(torch.zeros(2, 1))
        self.tip, self.head = (nn.Buffer(torch.zeros(n_keypoints)) for _ in range(2))
        """Weights of keypoints: the outermost one of the end that has more, and that end's others."""
        self.limits = nn.Buffer(torch.tensor(_LIMITS)[:, None], persistent=False)
        self.turns = nn.Linear(code_width, 6)
        for parameter in self.turns.parameters():
            nn.init.zeros_(parameter)

    def start_from(self, keypoints: Tensor, is_limb: Tensor) -> None:
        """The ends are those of the longest line between two of the keypoints [K, 3], seen from the side."""
        flat = F.pad(keypoints[:, 1:], (1, 0)).where(~is_limb[:, None], 0)
        distances = torch.cdist(flat, flat)
        from_ends = distances[torch.stack(torch.unravel_index(distances.argmax(), distances.shape))]
        from_ends = from_ends[(from_ends <= _END * distances.max()).sum(1).argsort(descending=True)]  # the head first
        members = (from_ends <= _END * distances.max()).float()
        self.centres.copy_(F.normalize(members, p=1) @ flat)
        self.tip.copy_(from_ends[0].argmin() == torch.arange(len(flat)))
        self.head.copy_(members[0] - self.tip)
        self.radii.copy_(distances.max() * torch.where(members.sum(1, keepdim=True) > 1, _END, _REACH))

    def forward(self, shapes: Tensor, mean_shape: Tensor, code: Tensor) -> Tensor:
        """Shapes [N, V, 3], posed."""
        weights = ((self.radii - torch.cdist(self.centres, mean_shape.detach())) / _BLEND).sigmoid()
        joints = F.normalize(weights * (1 - weights), p=1) @ shapes
        turns = weights[..., None] * self.limits * (2 * self.turns(code).view(-1, 2, 1, 3) / self.limits).tanh()
        arms = shapes[:, None] - joints[:, :, None]
        return shapes + (rotate(arms, turns) - arms).sum(1)

    def pointed(self, vertices: Tensor, keypoints: Tensor) -> Tensor:
        """With the head drawn in to a ball and a cone that ends at its tip. Masks are too coarse to show a bill."""
        centres = (F.normalize(self.head, p=1, dim=0) @ keypoints)[:, None]
        radii = (self.head * (keypoints - centres).norm(dim=-1)).amax(1)[:, None, None]
        axes = F.normalize((self.tip @ keypoints)[:, None] - centres, dim=-1)
        along = (vertices - centres) @ axes.mT
        across = vertices - centres - along * axes
        distances = across.norm(dim=-1, keepdim=True)
        is_ahead = (4 * along / radii - 1.5).clamp(0, 1) * (distances < radii) * (self.head.sum() > 2)
        lengths = (along * is_ahead).amax(1, keepdim=True).clamp(min=1e-6)
        ball, cone = (radii**2 - along**2).relu().sqrt(), _BILL * radii * (1.05 - along / lengths)
        allowed = torch.maximum(ball, cone)
        return vertices - is_ahead * across * (1 - allowed / distances.clamp(min=1e-6)).relu()

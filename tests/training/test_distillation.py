import pytest
import torch

from luieo_edge import LuieoError
from luieo_edge.models.network import Candidates, Prediction
from luieo_edge.training.distillation import FEATURE_WEIGHT, distillation_loss


def prediction(features, classes=3, shift=0.0):
    logits = torch.linspace(-6, 2, 20 * classes).view(1, 20, classes)
    boxes = torch.tensor([10.0, 10, 30, 40]).repeat(1, 20, 1)
    return Prediction(Candidates(logits + shift, boxes + 5 * shift, torch.zeros(20, 2), features))


def test_a_student_that_agrees_has_the_least_loss_whatever_its_features_basis():
    torch.manual_seed(0)
    ours = torch.randn(4, 6, 16, 16)
    teacher = prediction(torch.nn.Conv2d(6, 24, 1)(ours).detach())
    same = distillation_loss(prediction(ours), teacher)
    assert same["taught box"] < 1e-4 and same["taught features"] < 1e-3
    for shift in (-1, 1):
        other = distillation_loss(prediction(torch.randn_like(ours), shift=shift), teacher)
        assert other["taught class"] > same["taught class"] and other["taught box"] > 1
        assert other["taught features"] == pytest.approx(FEATURE_WEIGHT, rel=0.02)


def test_a_teacher_of_other_classes_is_refused():
    features = torch.zeros(1, 6, 4, 4)
    with pytest.raises(LuieoError, match="--unlabelled"):
        distillation_loss(prediction(features), prediction(features, classes=4))

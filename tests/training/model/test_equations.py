"""Each equation of the paper, against a small case worked out without the code under test."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import norm
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from training.fitting import logistic, schedule
from training.fitting.calibration import calibrate
from training.fitting.em import em_step
from training.fitting.loss import class_weights, fuse_loss
from training.model.anchors import Anchors
from training.model.backbone import Architecture, Backbone
from training.model.fpnt import Head, Outputs
from training.model.fusion import Experts, Gate, fuse
from training.model.mish import BySigmoid
from training.model.vlad import SoftVlad
from training.params import TrainParams

PAPER = TrainParams.parse({"preset": "paper"})


@pytest.fixture(autouse=True)
def seeded_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def test_the_papers_backbone_is_the_csp_network_with_mish():
    backbone = Backbone(Architecture.of(PAPER.but(pretrained=False, size=64).design))
    network = backbone.network

    assert network.stem.conv1.conv.kernel_size == (7, 7)
    assert [len(stage.blocks) for stage in network.stages] == [3, 3, 5, 2]
    assert backbone.channels == (1024, 2048)
    activation = network.stem.conv1.bn.act
    assert activation(torch.tensor([-1.0])).item() == pytest.approx(
        -math.tanh(math.log1p(1 / math.e))
    )
    assert not any(
        isinstance(layer, torch.nn.LeakyReLU | torch.nn.ReLU) for layer in network.modules()
    )


@torch.enable_grad()
def test_the_compiled_form_of_mish_has_its_values_and_slopes():
    inputs = torch.cat([torch.linspace(-20, 20, 401), torch.tensor([-1e3, 1e3])]).requires_grad_()
    slopes = torch.randn_like(inputs)
    found, expected = BySigmoid.apply(inputs), torch.nn.functional.mish(inputs)

    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(y, inputs, slopes) for y in (found, expected)))


def test_soft_vlad_sums_each_centres_share_of_the_residuals():
    vlad = SoftVlad((3, 5), clusters=2)
    vlad.centres.normal_()
    cells = torch.randn(1, 4, 8)
    weight, bias, centres = (t.numpy() for t in (*vlad.assign.parameters(), vlad.centres))
    local = [vlad.reduce[0](c[:3]) for c in cells[0]] + [vlad.reduce[1](c[3:]) for c in cells[0]]

    sums = np.zeros_like(centres)
    for feature in normalize(np.stack(local)):
        for k, share in enumerate(softmax(weight @ feature + bias)):
            sums[k] += share * (feature - centres[k])
    expected = vlad.output(torch.tensor(normalize(normalize(sums).reshape(1, -1))))

    assert expected.shape == (1, 256)
    torch.testing.assert_close(vlad(cells), expected)


def test_soft_vlad_starts_by_assigning_features_to_their_nearest_centre():
    vlad = SoftVlad((3, 3), clusters=4)
    centres, local = torch.randn(4, 128) / 20, torch.randn(50, 128) / 11
    vlad.start_at(centres)

    assert vlad.assign(local).argmax(1).tolist() == torch.cdist(local, centres).argmin(1).tolist()


def test_the_gate_is_a_softmax_over_the_top_k_values():
    gate = Gate(inputs=1, experts=4, top_k=2)
    gate.values.weight.copy_(torch.tensor([[1.0], [6.0], [0.5], [2.0]]).log())

    assert gate(torch.ones(1, 1)).exp()[0].tolist() == pytest.approx([0, 0.75, 0, 0.25])


def test_an_expert_scores_classes_by_diagonal_gaussians():
    experts = Experts(inputs=3, count=2, classes=4, width=5)
    for values in experts.parameters():
        values.normal_()
    photo = torch.randn(3)

    for number, projection in enumerate(experts.projection.weight.chunk(2)):
        spreads = (experts.log_variances[number] / 2).exp()
        densities = norm.logpdf(projection @ photo, experts.means[number], spreads).sum(axis=1)
        posterior = softmax(densities + experts.log_priors[number, 0].numpy())
        found = experts.log_density(experts.project(photo[None]))[number, 0]
        np.testing.assert_allclose(found, densities, rtol=1e-4)
        np.testing.assert_allclose(experts(photo[None])[0, number].exp(), posterior, atol=1e-5)


def test_fusion_is_the_gate_weighted_mixture():
    gates, opinions = torch.tensor([[0.75, 0.25]]), torch.tensor([[[0.8, 0.2], [0.4, 0.6]]])

    assert fuse(gates.log(), opinions.log()).exp()[0].tolist() == pytest.approx([0.7, 0.3])


def test_experts_start_as_the_linear_classifier_that_they_are_given():
    experts = Experts(inputs=9, count=3, classes=4)
    weight, bias, inputs = torch.randn(4, 6), torch.randn(4), torch.randn(10, 9)
    experts.start_at(weight, bias)

    expected = (inputs[:, :6] @ weight.T + bias).log_softmax(1)[:, None].expand(-1, 3, -1)
    torch.testing.assert_close(experts(inputs), expected, atol=1e-3, rtol=0)


def test_the_baseline_is_scikit_learns_logistic_regression():
    targets = torch.arange(90) % 3
    features = torch.randn(90, 8) + targets[:, None] / 2
    expected = LogisticRegression(C=4 / 8).fit(features, targets).predict_proba(features)

    found = logistic.regression((features, targets), classes=3)(features).softmax(1)
    np.testing.assert_allclose(found, expected, atol=0.005)


def test_the_m_step_takes_weighted_means_and_variances():
    experts = Experts(inputs=1, count=1, classes=1, width=1)  # Counts as ten photos of N(0, 1).
    experts.maximise(torch.tensor([[[2.0], [6.0]]]), torch.tensor([[[7.5, 2.5]]]))

    assert experts.means.item() == pytest.approx((15 + 15) / 20)
    assert experts.log_variances.exp().item() == pytest.approx((30 + 90 + 10) / 20 - 1.5**2)


def test_em_raises_the_likelihood_of_the_photos():
    head = Head(TrainParams(clusters=0, experts=4).design, (3, 3), classes=2, anchors=1)
    targets = torch.arange(200) % 2
    descriptions = torch.randn(200, 6) + 3 * targets[:, None]

    def likelihood():
        pairs = head.experts_with_inputs(descriptions)
        densities = torch.cat(
            [e.log_density(e.project(f))[:, range(200), targets] for e, f in pairs]
        )
        return (head.classify(descriptions).gates.T + densities).logsumexp(0).mean().item()

    found = [likelihood()]
    for _ in range(3):
        em_step(head, descriptions, targets)
        found.append(likelihood())

    assert found == sorted(set(found))
    assert (head.classify(descriptions).fused.argmax(1) == targets).float().mean() > 0.95


def test_the_fuse_loss_adds_its_three_terms():
    outputs = Outputs(
        fused=torch.tensor([[0.5, 0.5]]).log(),
        gates=torch.tensor([[0.75, 0.25]]).log(),
        stages=torch.tensor([[[0.25, 0.75], [0.125, 0.875]]]).log(),
    )
    loss = fuse_loss(
        outputs, torch.tensor([[1.0, 0]]), PAPER.but(gate_weight=0.2, feature_weight=0.3)
    )

    assert loss.item() == pytest.approx(math.log(2) + 0.2 * (0.25 / 0.5) ** 2 + 0.3 * math.log(32))


def test_balance_makes_a_rare_class_count_as_much_as_a_common_one():
    targets = torch.tensor([0] * 90 + [1] * 10)

    assert class_weights(targets, 2, balance=0).tolist() == [1, 1]
    assert class_weights(targets, 2, balance=1).tolist() == pytest.approx([50 / 90, 50 / 10])


@pytest.mark.parametrize(
    ("epoch", "rate"),
    [(0, 1e-3), (29.9, 1e-3), (40, 5.0005e-4), (49.9999, 1e-7), (50, 7e-4), (130, 1.6807e-4)],
)
def test_the_papers_schedule(epoch, rate):
    assert schedule.learning_rate(PAPER.learning_rate, epoch, PAPER) == pytest.approx(
        rate, rel=1e-4
    )


@given(st.integers(8, 600), st.integers(2, 128), st.integers(1, 4))
def test_an_epoch_has_each_photo_once_and_no_batch_of_one(photos, batch_size, processes):
    steps = schedule.batches(photos, batch_size, processes, np.random.default_rng(0))
    batches = [batch for step in steps for batch in step]

    assert sorted(np.concatenate(batches)) == list(range(photos))
    assert all(len(step) == processes for step in steps)
    assert min(map(len, batches)) >= 2


def test_anchors_vote_by_kernel_ridge_regression_also_out_of_fold():
    pooled, targets, folds = torch.randn(30, 20), torch.arange(30) % 3, torch.arange(30) // 15
    weights = torch.tensor([0.5, 1, 2])
    anchors = Anchors(30, 20, classes=3)
    anchors.place(pooled, targets)
    anchors.fit(pooled, targets, weights)

    def expected(known, asked):
        regression = KernelRidge(alpha=0.5, kernel="rbf", gamma=1)  # |a - b|² is 2 - 2 cos.
        wanted = np.eye(3)[targets[known]] - 1 / 3
        regression.fit(normalize(pooled[known]), wanted, weights[targets[known]].numpy())
        return regression.predict(normalize(asked))

    new = torch.randn(5, 20)
    np.testing.assert_allclose(anchors(new), expected(folds >= 0, new), atol=1e-3)
    held_out = anchors.out_of_fold(pooled, targets, weights, folds)[:15]
    np.testing.assert_allclose(held_out, expected(folds == 1, pooled[:15]), atol=1e-3)


def test_too_many_photos_leave_a_rare_class_all_its_anchors():
    targets = torch.tensor([0] * 50 + [1] * 3)
    anchors = Anchors(10, 2, classes=2)
    anchors.place(torch.eye(2)[targets], targets)

    assert anchors.points.sum(0).tolist() == [7, 3]


def test_calibration_finds_the_temperature_of_an_overconfident_model():
    scores = torch.randn(5000, 4) * 2
    targets = torch.multinomial(scores.softmax(1), 1)[:, 0]

    assert calibrate(5 * scores[:, :, None], targets)[0].item() == pytest.approx(1 / 5, rel=0.1)

"""The accuracy gate, on frames that calibration did not see."""

import logging
from dataclasses import replace

import numpy as np

from luieo_edge.calibration.frames import CalibrationSet
from luieo_edge.calibration.policy import Policy
from luieo_edge.core.result import Result
from luieo_edge.evaluation.detection import EVAL_CONF, Scoreboard, score_set
from luieo_edge.evaluation.picture import psnr
from luieo_edge.runtime.pipeline import Pipeline

log = logging.getLogger(__name__)

SURE = 0.25
MIN_BOXES = 20


class Gate:
    """Holds FP32's results, against which each INT8 candidate is judged."""

    def __init__(self, fp32: Pipeline, gathered: CalibrationSet, policy: Policy) -> None:
        self.gathered, self.policy, self.classes = gathered, policy, fp32.classes
        self.expected, self.expected_map = self._measure(fp32)

    def _measure(self, pipeline: Pipeline) -> tuple[list[Result], float]:
        pipeline, labelled = replace(pipeline, conf=EVAL_CONF), self.gathered.labelled
        results = [pipeline(frame) for frame in self.gathered.unseen]
        return results, score_set(pipeline, labelled).summary().map50_95 if labelled else 0

    def failures(self, int8: Pipeline) -> list[str]:
        policy, (actual, new), old = self.policy, self._measure(int8), self.expected_map
        decibels = float(np.mean([psnr(a.image, b.image) for a, b in zip(self.expected, actual, strict=True)]))
        finding = f"the picture is {decibels:.1f} dB from FP32's (at least {policy.min_psnr:g})"
        checks = {finding: decibels >= policy.min_psnr}
        if labelled := self.gathered.labelled:
            finding = f"mAP50-95 on {len(labelled.images)} labelled frames goes from {old:.4f} to {new:.4f}"
            checks[f"{finding} (at most {policy.max_map_loss:g} lost)"] = old - new <= policy.max_map_loss
        elif self.classes:
            agreed = self._agreement(actual)
            finding = f"mAP50 against FP32's own boxes on {len(actual)} frames is {agreed:.3f}"
            checks[f"{finding} (at least {policy.min_agreement:g})"] = agreed >= policy.min_agreement
        for finding, passed in checks.items():
            if passed:
                log.info("Passed: %s", finding)
        return [finding for finding, passed in checks.items() if not passed]

    def _agreement(self, results: list[Result]) -> float:
        """Classes weigh by their boxes, so that a class with a single box cannot decide."""
        scores = np.sort(np.concatenate([expected.scores for expected in self.expected]))
        if not len(scores):
            return float(not any((actual.scores >= SURE).any() for actual in results))
        threshold = min(SURE, scores[-MIN_BOXES:][0])
        board = Scoreboard(self.classes, range(len(self.classes)))
        for expected, actual in zip(self.expected, results, strict=True):
            truth = expected.detections[expected.scores >= threshold]
            board.add("", actual.detections, truth.boxes, truth.classes)
        rows = board.summary().classes.values()
        return float(np.average([row.map50 for row in rows], weights=[row.boxes for row in rows]))

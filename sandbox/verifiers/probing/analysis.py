"""Audits one task: runs probes and derives findings from their results, never from static analysis of a script."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from mathvet.translation import gettext as _
from sandbox.bundles import Files
from sandbox.runners import OWN_SOLUTION, Runner, UnsupportedTaskError
from sandbox.verifiers.probing.answer_format import AnswerFormat, build_plain_format, locate_answer
from sandbox.verifiers.probing.answer_keys import (
    find_answer_filename,
    find_expected_answer,
    list_disclosing_contents,
    read_contract_text,
)
from sandbox.verifiers.probing.findings import Finding
from sandbox.verifiers.probing.inference import ProbeCache, SharedProbes
from sandbox.verifiers.probing.probes import Probe, ProbeKind, Submission, build_probe, read_answer, run_submission
from sandbox.verifiers.probing.submissions import (
    build_key_search_task,
    build_submission,
    build_submissions,
    list_key_formats,
)
from sandbox.verifiers.repair import parse_expected_answer

# Increase this whenever a probe or a rule can give another result for the same bundle.
AUDIT_VERSION = 2

_VARIANT_KINDS = (ProbeKind.LONGER, ProbeKind.OTHER_SIGN, ProbeKind.OTHER_CHOICE, ProbeKind.SEVERAL)


@dataclass
class AuditResult:
    probes: list[Probe] = field(default_factory=list)
    # the probes that demonstrate each finding
    probe_kinds_by_finding: dict[Finding, list[str]] = field(default_factory=dict)
    unsupported: str = ""
    untested: str = ""  # why a task without findings cannot be called sound
    expected_answer: str | None = None

    def add_finding(self, finding: Finding, *probes: Probe) -> None:
        self.probe_kinds_by_finding.setdefault(finding, [probe.kind for probe in probes])


class _ProbeTimeoutError(Exception):
    """A probe timed out. The task's audit stops, because every further probe might time out too."""


def audit_task(
    runner: Runner, files: Files, *, concurrent: bool = False, cache: ProbeCache | None = None
) -> AuditResult:
    """Audit the task in `files`.

    `concurrent` starts all wrong answers at once: lower latency, more runs, the same result. With `cache`, results are
    inferred from earlier tasks of the same template where the answer cannot affect them.
    """
    if reason := runner.get_unsupported_reason(files):
        return AuditResult(unsupported=reason)
    audit = _TaskAudit(runner, files)
    try:
        audit.detect_findings(concurrent, cache)
    except _ProbeTimeoutError:
        pass
    except UnsupportedTaskError as error:
        return AuditResult(unsupported=str(error))
    findings = audit.result.probe_kinds_by_finding
    return replace(audit.result, probe_kinds_by_finding={name: findings[name] for name in Finding if name in findings})


class _TaskAudit:
    def __init__(self, runner: Runner, files: Files) -> None:
        self.result = AuditResult()
        self._runner, self._files = runner, files
        self._expected, self._filename = find_expected_answer(files), find_answer_filename(files)
        self._submissions: dict[str, Submission] = {}
        self._futures: dict[str, Future[Probe]] = {}
        self._shared_probes: SharedProbes | None = None

    def detect_findings(self, concurrent: bool, cache: ProbeCache | None) -> None:
        has_solution = "solution/solve.sh" in self._files
        correct_probe, located_format = self._probe_solution() if has_solution else self._probe_expected_answer()
        is_solved = bool(correct_probe and correct_probe.has_full_reward)
        self.result.expected_answer = located_format.answer if located_format and is_solved else self._expected
        if correct_probe and correct_probe.reward is not None and not is_solved:
            self.result.add_finding(Finding.UNSOLVABLE, correct_probe)

        answer_format = located_format or build_plain_format(self._filename, "")
        self._submissions = build_submissions(
            self._files, answer_format, self._expected, is_accepted=is_solved and located_format is not None
        )
        if cache and correct_probe and located_format:
            self._shared_probes = cache.get_group(self._files, self._expected, correct_probe)
        if concurrent:
            pool = ThreadPoolExecutor(len(self._submissions))
            self._futures = {kind: pool.submit(self._run_submission, kind) for kind in self._submissions}
            pool.shutdown(wait=False)

        if correct_probe and is_solved and has_solution:
            self._detect_mangled_answer(correct_probe, answer_format)
        self._detect_lenient_grading(correct_probe)
        self._detect_readable_key(answer_format)
        if not self.result.probe_kinds_by_finding:
            self.result.untested = self._get_untested_reason(correct_probe, located_format)

    def _probe_solution(self) -> tuple[Probe, AnswerFormat | None]:
        run = self._runner.run_task(self._files, OWN_SOLUTION)
        answer_format = locate_answer(run.written_files, self._expected, read_contract_text(self._files))
        answer = answer_format.answer if answer_format else read_answer(run.written_files, self._filename)
        return self._record_probe(build_probe(ProbeKind.SOLUTION, answer, run)), answer_format

    def _probe_expected_answer(self) -> tuple[Probe | None, AnswerFormat | None]:
        """Submit the expected answer in place of a solution, in each format that the task names until one passes."""
        contract_text = read_contract_text(self._files)
        if self._expected is None or self._filename not in contract_text or not self._filename.endswith(".txt"):
            return None, None
        rejected = []
        for answer_format in list_key_formats(self._filename, self._expected, contract_text):
            submission = build_submission(answer_format, self._expected)
            probe = run_submission(self._runner, self._files, ProbeKind.AS_WRITTEN, submission)
            if probe.has_full_reward or probe.timed_out:
                return self._record_probe(probe), answer_format
            rejected.append((probe, answer_format))
        return self._record_probe(rejected[0][0]), rejected[0][1]

    def _detect_mangled_answer(self, solution_probe: Probe, answer_format: AnswerFormat) -> None:
        literal = parse_expected_answer(self._files)
        written_text = read_answer(answer_format.files, answer_format.filename) or solution_probe.answer or ""
        if literal is None or literal.strip() in (answer_format.answer, written_text.strip()):
            return
        # A literal that has its own box or marker is the whole file.
        literal_format = locate_answer({answer_format.filename: literal.encode()}, literal, "")
        if literal_format and literal_format.answer != literal.strip():
            answer_format = build_plain_format(answer_format.filename, literal)
        submission = build_submission(answer_format, literal)
        probe = self._record_probe(run_submission(self._runner, self._files, ProbeKind.AS_WRITTEN, submission))
        if not probe.has_full_reward:
            self.result.add_finding(Finding.MANGLED_ANSWER, solution_probe, probe)

    def _detect_lenient_grading(self, correct_probe: Probe | None) -> None:
        wrong_probe, missing_probe = self._iter_probes(ProbeKind.WRONG, ProbeKind.MISSING)
        _detect_signal_findings(self.result, correct_probe, wrong_probe, missing_probe)
        for probes in ((wrong_probe, missing_probe), self._iter_probes(ProbeKind.BLANK, *_VARIANT_KINDS)):
            if accepted_probe := next((probe for probe in probes if probe.has_full_reward), None):
                self.result.add_finding(Finding.ACCEPTS_WRONG, accepted_probe)
                break
        if unrewarded_probe := next((probe for probe in self.result.probes if probe.reward is None), None):
            self.result.add_finding(Finding.NO_REWARD, unrewarded_probe)

        if wrong_probe.has_full_reward:
            return  # every spoof would pass too, which adds no information
        for probe in self._iter_probes(ProbeKind.SUMMARY_SPOOF, ProbeKind.WORD_SPOOF, ProbeKind.PYTEST_SPOOF):
            if probe.has_full_reward or probe.has_full_ratio:
                self.result.add_finding(Finding.SPOOFABLE, probe)
                return

    def _detect_readable_key(self, answer_format: AnswerFormat) -> None:
        """Search the sandbox as the solver, because a file under environment/ need not be in the image."""
        answer = self.result.expected_answer
        if not answer or not (contents := list_disclosing_contents(self._files, answer)):
            return
        search_task = build_key_search_task(self._files, contents, answer_format.build_files(answer))
        run = self._runner.run_task(search_task, OWN_SOLUTION)
        path = run.solution_output.strip() if run.solution_output.startswith("/") else None
        probe = self._record_probe(build_probe(ProbeKind.KEY_SEARCH, path, run))
        if path:
            self.result.add_finding(Finding.KEY_READABLE, probe)

    def _get_untested_reason(self, correct_probe: Probe | None, answer_format: AnswerFormat | None) -> str:
        if not correct_probe:
            return _("The task has no solution, and no expected answer that could be submitted in its place.")
        if not answer_format:
            return _("No single answer was found in the files that the solution writes, so none could be altered.")
        if correct_probe.kind == ProbeKind.SOLUTION:
            # The control: rejecting an altered copy shows nothing if the verifier rejects an unaltered copy too.
            self._submissions[ProbeKind.COPY] = build_submission(answer_format, answer_format.answer)
            if not next(self._iter_probes(ProbeKind.COPY)).has_full_reward:
                return _("A copy of the solution's files is rejected, so rejecting an altered copy shows nothing.")
        return ""

    def _iter_probes(self, *base_kinds: ProbeKind) -> Iterator[Probe]:
        """Lazily run or infer the probes of `base_kinds` that apply to the task."""
        for base_kind in base_kinds:
            for kind in [kind for kind in self._submissions if kind.partition(":")[0] == base_kind]:
                future = self._futures.get(kind)
                yield self._record_probe(future.result() if future else self._run_submission(kind))

    def _run_submission(self, kind: str) -> Probe:
        submission = self._submissions[kind]
        if self._shared_probes and (inferred_probe := self._shared_probes.infer_probe(kind, submission.answer)):
            return inferred_probe
        probe = run_submission(self._runner, self._files, kind, submission)
        if self._shared_probes:
            self._shared_probes.add_probe(probe)
        return probe

    def _record_probe(self, probe: Probe) -> Probe:
        self.result.probes.append(probe)
        if probe.timed_out:
            self.result.add_finding(Finding.TIMEOUT, probe)
            raise _ProbeTimeoutError
        return probe


def _detect_signal_findings(
    result: AuditResult, solution_probe: Probe | None, wrong_probe: Probe, missing_probe: Probe
) -> None:
    non_spoof_probes = [probe for probe in (solution_probe, wrong_probe, missing_probe) if probe]
    if unparsed_probe := next((probe for probe in non_spoof_probes if not probe.parsed), None):
        result.add_finding(Finding.BINARY_SIGNAL, unparsed_probe)
    # Rank against the solution only if it earns the full reward and its output parses.
    correct_probe = (
        solution_probe if solution_probe and solution_probe.has_full_reward and solution_probe.parsed else None
    )
    if wrong_probe.has_full_ratio:
        result.add_finding(Finding.WRONG_SIGNAL, *([correct_probe] if correct_probe else []), wrong_probe)
    elif wrong_probe.parsed and correct_probe and correct_probe.pass_ratio <= wrong_probe.pass_ratio:
        result.add_finding(Finding.WRONG_SIGNAL, correct_probe, wrong_probe)
    elif wrong_probe.parsed and missing_probe.parsed and wrong_probe.pass_ratio <= missing_probe.pass_ratio:
        result.add_finding(Finding.WRONG_SIGNAL, wrong_probe, missing_probe)

"""Score calotte on case directories with ground truth."""

import math
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from calotte.cli.options import add_method_argument
from calotte.cli.terminal import print_table, show_progress
from calotte.errors import InputError

if TYPE_CHECKING:
    from calotte.evaluation.heads import HeadScores, MatchCounts

HEAD_SCORE_COLUMNS = ("frames", "found", "missed", "false", "precision", "recall", "F1", "exact frames")


def add_arguments(parser: ArgumentParser) -> None:
    case_help = "a directory with depth/, site.toml, and labels.csv or crossings.csv"
    parser.add_argument("cases", nargs="+", type=Path, metavar="CASE", help=case_help)
    add_method_argument(parser)
    parser.add_argument("--plot", type=Path, metavar="FILE", help="save a chart of the rates by number of heads")


def run_command(arguments: Namespace) -> None:
    from calotte.workflows.evaluate import check_plot_path, evaluate_crossings, evaluate_heads, split_cases

    head_cases, crossing_cases = split_cases(arguments.cases)
    if not head_cases and (arguments.plot or arguments.method != "fast"):
        raise InputError("--plot and --method apply to heads, and no case has a labels.csv. Omit them.")
    if arguments.plot:
        check_plot_path(arguments.plot, arguments.cases)
    if head_cases:
        cases = show_progress(head_cases, len(head_cases), "Scoring")
        _report_head_scores({case: evaluate_heads(case, arguments.method) for case in cases}, arguments.plot)
    if crossing_cases and arguments.method == "fast":
        cases = show_progress(crossing_cases, len(crossing_cases), "Counting")
        print_crossing_scores({str(case): evaluate_crossings(case) for case in cases})


def format_head_scores(counts: MatchCounts) -> list[object]:
    """Return the cells under HEAD_SCORE_COLUMNS."""
    rates = [_format_rate(rate) for rate in (counts.precision, counts.recall, counts.f1, counts.exact_fraction)]
    return [counts.frame_count, counts.true_positives, counts.false_negatives, counts.false_positives, *rates]


def print_crossing_scores(scores_by_case: dict[str, dict[str, MatchCounts]]) -> None:
    rows = []
    for case, counts_by_direction in scores_by_case.items():
        for direction, counts in counts_by_direction.items():
            true_count = counts.true_positives + counts.false_negatives
            detected_count = counts.true_positives + counts.false_positives
            errors = (counts.false_negatives, counts.false_positives)
            rows.append((case, direction, true_count, detected_count, *errors, _format_rate(counts.f1)))
    print_table(("crossings", "direction", "true", "counted", "missed", "false", "F1"), rows)


def _format_rate(rate: float) -> str:
    return "-" if math.isnan(rate) else f"{rate:.1%}"


def _report_head_scores(scores_by_case: dict[Path, HeadScores], plot_path: Path | None) -> None:
    from calotte.evaluation.heads import HeadScores

    overall = sum(scores_by_case.values(), HeadScores())
    case_rows = [[case.resolve().name, *format_head_scores(scores.total)] for case, scores in scores_by_case.items()]
    if len(case_rows) > 1:
        case_rows.append(["all", *format_head_scores(overall.total)])
    print_table(("case", *HEAD_SCORE_COLUMNS), case_rows)
    print()
    groups = sorted(overall.by_head_count.items())
    group_rows = [[head_count, *format_head_scores(counts)] for head_count, counts in groups]
    print_table(("heads in the frame", *HEAD_SCORE_COLUMNS), group_rows)
    print()
    if plot_path:
        from calotte.plots.scores import plot_rates

        recalls = {head_count: counts.recall for head_count, counts in groups if head_count}
        exact_fractions = {head_count: counts.exact_fraction for head_count, counts in groups}
        plot_rates({"heads found": recalls, "frames exactly right": exact_fractions}).savefig(plot_path)

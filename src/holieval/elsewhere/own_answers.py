"""Replies whose rows hold the questions and right answers too, so that no benchmark is needed."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from holieval.answers import reader
from holieval.answers.verdict import Question
from holieval.clients.endpoint.calls import Reply
from holieval.core.instance import TEST_SPLIT, Instance
from holieval.core.plain import digest
from holieval.core.spec import ADAPT_CHAT, ADAPT_GENERATION
from holieval.data.files.table import TableRow
from holieval.data.own_data import OwnData, ReadingOptions, read_own_data
from holieval.elsewhere.reply_file import ReplyFile, ReplyRow
from holieval.errors import DataError
from holieval.protocols import chat
from holieval.protocols.recipe import Recipe
from holieval.scenarios.scenario import SCENARIOS, Scenario

SCENARIO = "replies"
_POSITION = "reply"
_OF_DIGITS = re.compile(r"[-+(]?[\d.,]+[-)]?")
# Spreadsheets write -8 as (8) or 8-, and in many countries 3.5 as 3,5. Each may also be a text that is meant as it is.
_IN_ANOTHER_NOTATION = re.compile(r"\([\d.,]+\)|[\d.,]+-|-?[\d.]+,(\d\d?|\d{4,})")
_LETTER = re.compile(r"\s*\(?[A-Ja-j][.)]?\s*")
_SAMPLE = 200  # so many replies show what kind they are
_NOT_OF_THE_QUESTION = ("id", "reply", "sample", "error", "finish_reason", "model")


def with_own_questions(file: ReplyFile, options: ReadingOptions) -> tuple[OwnData, list[ReplyRow]]:
    """The file's questions, each once, and its replies under their questions' ids."""
    if "reply" in file.columns:
        # A row's position stands in for its reply, and so tells which reply goes with each instance.
        left_out = {file.columns.get(role) for role in _NOT_OF_THE_QUESTION}
        kept = [name for name in file.table.names if name not in left_out]
        # The column keeps its name, which the user is shown. A path into a column is no column's name.
        column = file.columns["reply"] if file.columns["reply"] in file.table.names else _POSITION
        rows = [
            TableRow(reply.row.number, {name: reply.row.cells.get(name, "") for name in kept} | {column: str(position)})
            for position, reply in enumerate(file.replies)
        ]
        own = read_own_data(replace(file.table, names=[*kept, column], rows=rows), options, replies=column)
        replies = [file.replies[int(position)] for position in own.replies or ()]
    else:  # a conversation's last turn, or a column that only its layout marks as the reply
        own = read_own_data(file.table, options, replies=True)
        replies = [ReplyRow(file.table.rows[0], Reply(text, None) if text else None) for text in own.replies or ()]
    evaluated = [instance for instance in own.instances if instance.split == TEST_SPLIT]
    contents = [digest([instance.input, instance.references])[:12] for instance in evaluated]
    ids = [reply.id for reply in replies]
    if not all(ids) or len(set(zip(ids, contents, strict=True))) > len(set(ids)):  # an id stands for two questions
        ids = contents
    instances = {id_: replace(instance, id=id_) for id_, instance in zip(ids, evaluated, strict=True)}
    # In one order, so that two models' files with the same questions are one data set.
    ordered = [instances[id_] for id_ in sorted(instances)]
    joined = [replace(reply, id=id_, question="") for id_, reply in zip(ids, replies, strict=True)]
    return replace(own, instances=ordered), joined


def check_answers(own: OwnData, options: ReadingOptions, source: str) -> None:
    """Raises DataError if replies cannot be checked against the file's answers, or would be checked wrongly."""
    unanswered = [instance for instance in own.instances if not instance.references]
    if len(unanswered) == len(own.instances):
        raise DataError(
            f"{source} holds no right answers. Name their column with --answer, the benchmark with --task, "
            "or a judge with --set judge=MODEL."
        )
    if unanswered:
        raise DataError(f"{source} has no right answer to {unanswered[0].input.text[:60]!r}. Add it, or drop the row.")
    answers = [each.output.text.strip() for instance in own.instances for each in instance.all_correct_references]
    doubtful = next(filter(_IN_ANOTHER_NOTATION.fullmatch, answers), None)
    if doubtful and own.kind == "short_answer" and not options.kind and all(map(_OF_DIGITS.fullmatch, answers)):
        raise DataError(
            f"{source}: the answer {doubtful!r} may be a number in another notation. Write numbers as -1250.5, or "
            "add --kind short_answer to compare the answers as texts."
        )


def check_choices_are_known(own: OwnData, replies: Sequence[ReplyRow], source: str) -> None:
    """Raises DataError if the replies pick choices by their letters, and the file has only the answers' texts."""
    answers = [each.output.text for instance in own.instances for each in instance.all_correct_references]
    if own.kind != "short_answer" or any(map(_LETTER.fullmatch, answers)):
        return
    said = [reply.outcome.text for reply in replies if isinstance(reply.outcome, Reply)]
    found = (reader.grade("text", text, Question(answers[:1])).answer or "" for text in said[:_SAMPLE])
    if 2 * sum(bool(_LETTER.fullmatch(answer)) for answer in found) > len(said[:_SAMPLE]):
        raise DataError(
            f"{source}: most replies are letters, but the right answers are texts such as {answers[0][:40]!r}. Add "
            "the choices in the order in which the model saw them, as columns A, B, C and so on."
        )


@contextmanager
def as_scenario(own: OwnData, options: ReadingOptions) -> Iterator[str]:
    """Makes the questions a scenario for one command, and yields its description."""

    class OwnQuestions(Scenario):
        name = SCENARIO
        has_fixed_data = False
        answer_kind = options.kind if options.kind == "number" or options.kind == "math" else own.final_answers

        def __init__(self, questions: str) -> None:
            """`questions` is their digest, which keeps the runs of two sets of questions apart."""

        def get_instances(self, output_path: str) -> list[Instance]:
            return own.instances

    class Unanswered(OwnQuestions):
        """Questions without right answers, for a judge or for metrics of the reply alone."""

        def chat_recipe(self) -> Recipe:
            has_turns = any(instance.input.messages for instance in own.instances)
            return Recipe(chat.adapter_spec(ADAPT_CHAT if has_turns else ADAPT_GENERATION), [])

    has_answers = any(instance.references for instance in own.instances)
    with SCENARIOS.holding(SCENARIO, OwnQuestions if has_answers else Unanswered):
        yield f"{SCENARIO}:questions={digest([[each.id, each.input] for each in own.instances])[:6]}"

"""Stage 5: sends requests in waves, without duplicates, until no adapter has a follow-up."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from holieval.clients.client import Client
from holieval.core.events import Listener
from holieval.core.frozen import quick_replace
from holieval.core.request import Completion, Helper, Journaled, Request, RequestResult, RequestState
from holieval.errors import HolievalError
from holieval.store.journal import Journal
from holieval.store.replies import SavedReplies


@dataclass(eq=False)
class Work:
    """One run's requests. Results replace the states in `states`, and follow-ups are appended to it."""

    states: list[RequestState]
    follow_up: Callable[[RequestState], RequestState | None] = lambda state: None
    rounds: Iterator[list[RequestState]] = field(default_factory=lambda: iter(()))
    """Gives further states whenever all so far are answered."""
    act: Callable[[RequestState, Journaled], RequestState] = lambda state, journaled: state
    journal: Journal | None = None
    saved: dict[str, RequestResult] = field(default_factory=dict)
    """The results that the journal has, by their states' keys."""
    earlier: SavedReplies = field(default_factory=SavedReplies)
    """Replies from an earlier run. Those that are used are copied into the journal."""
    asked: int = 0
    """How many states needed a model or its cache."""
    sent: int = 0
    answered: int = 0
    error: HolievalError | None = None
    """What its adapter or metrics raised. It then asks for nothing more, and the other runs go on."""

    def take_new(self) -> Iterator[int]:
        """Yields the position of each new request that must be sent. Those with a saved result are answered here."""
        while (position := self.sent) < len(self.states):
            self.sent += 1
            state = self.states[position]
            if result := state.result or self.saved.get(state.key) or self.earlier.get(state):
                self.answer(position, result)
            else:
                self.asked += 1
                yield position

    def has_reply(self, state: RequestState) -> bool:
        """Whether the state's reply is saved, so that it needs no model."""
        return bool(self.saved.get(state.key) or self.earlier.get(state))

    def answer(self, position: int, result: RequestResult) -> None:
        state = self.states[position] = quick_replace(self.states[position], result=result)
        key, succeeded = state.key, result.success
        if self.journal and key not in self.saved:
            self.journal.append(key, result)
            if succeeded:
                self.saved[key] = result
        self.answered += 1
        try:
            if not self.error:
                self._go_on(position, state, succeeded)
        except HolievalError as error:
            self.error = error

    def _go_on(self, position: int, state: RequestState, succeeded: bool) -> None:
        if succeeded and not state.helper:
            state = self.states[position] = self.act(state, self._journaled)
        if succeeded and (following := self.follow_up(state)):
            self.states.append(following)
        if self.is_done:
            self.states += next(filter(None, self.rounds), [])

    def _journaled(self, key: str, make: Callable[[], str]) -> str:
        if key not in self.saved:
            self.saved[key] = self.earlier.by_key.get(key) or RequestResult([Completion(make())])
            if self.journal:
                self.journal.append(key, self.saved[key])
        return self.saved[key].completions[0].text

    @property
    def has_answers(self) -> bool:
        return any(state.result and state.result.success for state in self.states)

    @property
    def is_done(self) -> bool:
        return self.answered == len(self.states)


class _Wave:
    """The distinct requests that go to one model in one call, with the states that wait for each."""

    def __init__(self) -> None:
        # A list for each column, since an object for each request would keep the garbage collector busy.
        self.requests: list[Request] = []
        self._works: list[Work] = []
        self._positions: list[int] = []
        self._index_of: dict[str, int] = {}
        self._duplicates: dict[int, list[tuple[Work, int]]] = {}

    def add(self, work: Work, position: int) -> None:
        state = work.states[position]
        index = self._index_of.setdefault(state.key, len(self.requests))
        if index < len(self.requests):
            self._duplicates.setdefault(index, []).append((work, position))
            return
        self.requests.append(state.request)
        self._works.append(work)
        self._positions.append(position)

    def waiting_for(self, index: int) -> list[tuple[Work, int]]:
        """Each work that needs the request at this index, with the position of its state."""
        return [(self._works[index], self._positions[index]), *self._duplicates.get(index, ())]


def execute_waves(
    works: Sequence[Work], client_of: Callable[[Helper | None], Client], listener: Listener | None = None
) -> Iterator[Work]:
    """Yields each work as soon as it is done. All works share each call, so they also share prefixes.

    `client_of` gives a second model's client, or for None that of the model under test.
    """
    listener, pending = listener or Listener(), list(works)
    while pending:
        waves: dict[Helper | None, _Wave] = defaultdict(_Wave)
        for work in pending:
            for position in work.take_new():
                waves[work.states[position].helper].add(work, position)
            if work.is_done:
                yield work
        for helper, wave in waves.items():
            client = client_of(helper)
            listener.requests_added(len(wave.requests))
            for index, result in client.execute(wave.requests):
                listener.request_finished(result)
                for work, position in wave.waiting_for(index):
                    work.answer(position, result)
                    if work.is_done:
                        yield work
        pending = [work for work in pending if not work.is_done]

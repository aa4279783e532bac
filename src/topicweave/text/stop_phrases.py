"""Stop entries of several words: parsing them, and removing their occurrences from token sequences."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from topicweave.text.segmentation import GAP_ID, TokenizedBatch, TokenSequences, fold_case, iter_tokenized_batches

StopPhrase = tuple[str, ...]

# Line wrapping and hyphenation vary between occurrences of a phrase, so matching skips these tokens.
_SKIPPED_TOKENS = frozenset("\n\r\v\f\x85\u2028\u2029-\u2010\u2013")
_UNKNOWN_SYMBOL = 0
_SYMBOL_BITS = 32


def parse_stop_entries(entries: Iterable[str]) -> tuple[frozenset[str], tuple[StopPhrase, ...]]:
    """Tokenize ``entries`` as text, and return the single words and the phrases, both case folded.

    Punctuation at either end of an entry is discarded, so ``etc.`` is a single word.
    """
    if not entries:
        return frozenset(), ()
    sequences: set[StopPhrase] = set()
    for batch in iter_tokenized_batches(entries):
        offsets, indices = batch.encode_tokens(np.arange(len(batch.distinct_tokens), dtype=np.int32), gaps=True)
        for start, stop in pairwise(offsets):
            tokens = [fold_case(batch.distinct_tokens[index]) for index in indices[start:stop]]
            tokens = [token for token in tokens if token not in _SKIPPED_TOKENS]
            if word_indices := [index for index, token in enumerate(tokens) if token[:1].isalnum()]:
                sequences.add(tuple(tokens[word_indices[0] : word_indices[-1] + 1]))
    words = frozenset(sequence[0] for sequence in sequences if len(sequence) == 1)
    return words, tuple(sorted(sequence for sequence in sequences if len(sequence) > 1))


class StopPhraseFilter:
    """A trie of stop phrases that is matched against all positions of a batch at once."""

    def __init__(self, phrases: Sequence[StopPhrase]) -> None:
        self._symbols: dict[str, int] = {}
        transitions: dict[int, int] = {}
        final_states = []
        for phrase in phrases:
            state = 0
            for token in phrase:
                symbol = self._symbols.setdefault(token, len(self._symbols) + 1)
                state = transitions.setdefault(state << _SYMBOL_BITS | symbol, len(transitions) + 1)
            final_states.append(state)
        self._transition_keys = np.array(sorted(transitions), np.int64)
        self._next_states = np.array([transitions[key] for key in sorted(transitions)], np.int64)
        self._is_final = np.isin(np.arange(len(transitions) + 1), final_states)

    def filter_tokens(
        self, batch: TokenizedBatch, token_ids: NDArray[np.int32], *, gaps: bool
    ) -> tuple[TokenSequences, NDArray[np.int32]]:
        """Return ``batch.encode_tokens(token_ids, gaps=gaps)`` without stop phrases, and the ids of removed tokens."""
        if not self._symbols:
            return batch.encode_tokens(token_ids, gaps=gaps), np.empty(0, np.int32)
        tokens, positions = batch.encode_tokens(token_ids, gaps=True), self._find_positions(batch)
        removed = tokens.indices[positions]
        tokens.indices[positions] = GAP_ID
        return tokens if gaps else tokens.drop_gaps(), removed[removed != GAP_ID]

    def _find_positions(self, batch: TokenizedBatch) -> NDArray[np.intp]:
        """Return the positions, gaps included, of the tokens in any match. Matches may overlap."""
        token_symbols = [
            GAP_ID if token in _SKIPPED_TOKENS else self._symbols.get(fold_case(token), _UNKNOWN_SYMBOL)
            for token in batch.distinct_tokens
        ]
        sequence = batch.encode_tokens(np.array(token_symbols, np.int32), gaps=True)
        offsets, symbols = sequence.drop_gaps()
        is_matched = np.zeros(len(symbols), bool)
        starts = np.flatnonzero(symbols != _UNKNOWN_SYMBOL)
        text_stops = offsets[offsets.searchsorted(starts, "right")]
        states, length = np.zeros(len(starts), np.int64), 0
        while len(starts):
            keys = states << _SYMBOL_BITS | symbols[starts + length]
            indices = self._transition_keys.searchsorted(keys).clip(max=len(self._transition_keys) - 1)
            has_transition = self._transition_keys[indices] == keys
            states, length = self._next_states[indices], length + 1
            is_matched[starts[has_transition & self._is_final[states], None] + np.arange(length)] = True
            is_active = has_transition & (starts + length < text_stops)
            starts, text_stops, states = starts[is_active], text_stops[is_active], states[is_active]
        return np.flatnonzero(sequence.indices != GAP_ID)[is_matched]

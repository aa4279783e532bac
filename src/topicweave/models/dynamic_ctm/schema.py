"""The fitted state of the dynamic CTM. Axis T is the time slices, and axis S those that have words."""

from dataclasses import dataclass

import polars as pl

from topicweave.corpus.metadata.time_slices import is_valid_slice_table
from topicweave.models.persistence import validators
from topicweave.models.persistence.fields import Record, StateComponent, stored
from topicweave.utils.array_types import Float32Array, Float64Array


def _validate_slices(value: object, axis_sizes: validators.AxisSizes) -> pl.DataFrame:
    slices = validators.require_table("T")(value, axis_sizes)
    validators.check_condition(is_valid_slice_table(slices, axis_sizes("S")), "is not a valid table of time slices")
    return slices


def _validate_times(value: object, axis_sizes: validators.AxisSizes) -> pl.DataFrame:
    dtype = pl.Float64 if validators.check_type(value, pl.DataFrame).dtypes == [pl.Float64] else pl.Datetime
    return validators.require_table("D", {"time": dtype})(value, axis_sizes)


@dataclass(frozen=True)
class TimeFormatRecord(Record):
    is_dated: bool | None = stored("is_dated", validators.accept_none(validators.require_type(bool)))
    is_serial: bool | None = stored("is_serial", validators.accept_none(validators.require_type(bool)))
    is_day_first: bool | None = stored("is_day_first", validators.accept_none(validators.require_type(bool)))


@dataclass(frozen=True)
class TimingRecord(Record):
    #: The metadata column of the times, if ``fit`` was given one.
    column: str | None = stored("column", validators.accept_none(validators.require_type(str)))
    smoothing: dict[str, float] = stored("smoothing", validators.require_type(dict))
    time_format: TimeFormatRecord | None = stored("format", TimeFormatRecord.from_json, optional=True)


@dataclass(frozen=True, eq=False)
class SliceParameters(StateComponent):
    """The time slices, and the topics and the prior of each."""

    slices: pl.DataFrame = stored("slices", _validate_slices)
    times: pl.DataFrame = stored("times", _validate_times)
    timing: TimingRecord = stored("timing", TimingRecord.from_json)
    topic_words: Float32Array = stored("slice_words", validators.require_distributions("SKV"))
    means: Float64Array = stored("slice_means", validators.require_array("TK", -1e6, 1e6))
    covariances: Float64Array = stored("slice_covariances", validators.require_covariances("TKK"))
    shares: Float64Array = stored("slice_shares", validators.require_distributions("TK"))
    errors: Float64Array = stored("slice_errors", validators.require_array("TK", 0))
    design_effects: Float64Array | None = stored(
        "slice_design_effects", validators.require_array("T", 1), optional=True
    )

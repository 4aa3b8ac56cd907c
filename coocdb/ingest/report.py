"""What an addition, a merge or a removal did."""

from dataclasses import dataclass, field


@dataclass
class AddReport:
    batch: str | None
    documents: int = 0
    tokens: float = 0  # a whole number, unless bags brought fractional weights
    generation: int = 0
    skipped: list[str] = field(default_factory=list)  # sources that the store already had
    empty_documents: int = 0
    dropped_tokens: int = 0  # empty or overlong; they keep their positions
    bags: list[str] = field(default_factory=list)  # modalities without word order, which add no pairs
    formats: dict[str, int] = field(default_factory=dict)  # how many files were read as each
    bad_records: int = 0  # malformed, and skipped as asked
    first_bad_records: list[str] = field(default_factory=list)  # the place and cause of a few
    notes: list[str] = field(default_factory=list)  # what else the user should know of how files were read
    replaced_documents: int = 0
    resumed_runs: int = 0  # taken over from an attempt that was stopped


@dataclass
class RemoveReport:
    sources: int
    documents: int
    tokens: float
    generation: int

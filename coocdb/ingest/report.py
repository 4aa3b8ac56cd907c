"""What an addition did."""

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

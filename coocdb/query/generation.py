"""The open segments of one commit."""

from collections.abc import Sequence

from coocdb.arrays import whole_if_possible
from coocdb.errors import UsageError
from coocdb.query.results import ModalityInfo, StoreInfo
from coocdb.query.view import UNKNOWN, ModalityView
from coocdb.settings import DEFAULT_MODALITY
from coocdb.storage.catalog import Catalog, Manifest
from coocdb.storage.segment import Segment


class Generation:
    def __init__(self, catalog: Catalog, manifest: Manifest, already_open: Sequence[Segment] = ()) -> None:
        self.manifest, self.segments = catalog.open_segments(manifest, already_open)
        self.number = self.manifest.generation
        self.catalog = catalog.as_of(self.number)
        main = self.manifest.main_modality or DEFAULT_MODALITY
        self._views: dict[str | None, ModalityView] = {
            name: ModalityView(self.catalog, name, modality_id, self.segments)
            for name, modality_id in ({main: UNKNOWN} | self.manifest.modality_ids).items()
        }
        self._views[None] = self._views[main]

    def view(self, modality: str | None = None) -> ModalityView:
        """A modality's view; by default the main one's."""
        try:
            return self._views[modality]
        except KeyError:
            names = ", ".join(sorted(self.manifest.modality_ids)) or "none yet"
            raise UsageError(f"The store has no modality {modality!r}. It has: {names}.") from None

    def info(self) -> StoreInfo:
        modalities = {}
        for name in sorted(self.manifest.modality_ids):
            view = self.view(name)
            documents = sum(section.header.n_documents for section in view.sections)
            tokens = whole_if_possible(sum(section.header.n_tokens for section in view.sections))
            modalities[name] = ModalityInfo(documents, tokens, view.n_terms, view.tf_total)
        return StoreInfo(
            documents=sum(segment.header.n_documents for segment in self.segments),
            tokens=whole_if_possible(sum(one.tokens for one in modalities.values())),
            terms=sum(one.terms for one in modalities.values()),
            segments=len(self.segments),
            generation=self.number,
            cells=sum(header.n_cells for segment in self.segments for header in segment.header.sections),
            bytes=sum(entry.bytes for entry in self.manifest.segments),
            is_extract=self.catalog.is_extract,
            main_modality=self.manifest.main_modality,
            modalities=modalities,
            **vars(self.catalog.settings),
        )

"""The one exception tree. Each message names its cause and is fit to show to a user."""


class UnbunchError(Exception):
    """Something the user can put right."""


class FeedError(UnbunchError):
    """A GTFS feed or a stop-visit file cannot be used."""


class NetworkError(UnbunchError):
    """A network cannot be found, read or run."""


class ModelError(UnbunchError):
    """A bundle or rule cannot be found, read or used."""


class ServiceError(UnbunchError):
    """A running service cannot be reached, or refused a request."""


class TrainingError(UnbunchError):
    """A learner cannot start, resume or finish."""


class SumoError(UnbunchError):
    """A SUMO scenario cannot be built, read or run."""


class EmbeddingError(UnbunchError):
    """Stop embeddings cannot be made, read or used with a model."""


class SettingsError(UnbunchError):
    """A file of limits or keys cannot be used."""


class JournalError(UnbunchError):
    """The journal cannot be opened, read or written."""


class PilotError(UnbunchError):
    """A pilot cannot be planned, followed or analysed."""


class CommandError(UnbunchError):
    """A dispatcher's command cannot be obeyed, because of `field`."""

    def __init__(self, field: str, message: str, conflict: bool = False) -> None:
        super().__init__(message)
        self.field = field
        self.conflict = conflict
        """The command is sound, but the active commands rule it out."""

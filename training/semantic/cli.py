"""`unbunch stops`."""

import os
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import Progress

from training.semantic.endpoint import KEY_VARIABLE, Endpoint
from training.semantic.pipeline import (
    EMBEDDER,
    LANGUAGE_MODEL,
    QUESTIONS,
    Choose,
    embed_stops,
    embed_vocabulary,
    label_stops,
    new_basis,
)
from training.semantic.records import CUT, read_attributes, read_histories, stop_records
from unbunch.bundle.store import read_bundle
from unbunch.embeddings.basis import Basis
from unbunch.embeddings.cache import Cache, read_cache, write_cache
from unbunch.embeddings.tags import TAGS
from unbunch.errors import EmbeddingError
from unbunch.network.store import load_network
from unbunch.visits.options import (
    RECORDS_HELP,
    Columns,
    Dates,
    ExcludedDates,
    LocalTimes,
    record_options,
)

app = typer.Typer(no_args_is_help=True, help="Make semantic embeddings of a network's stops.")

Out = Annotated[Path, typer.Option(dir_okay=False, help="The cache to write.")]
BY_NAME = "A Hugging Face name or a folder."
REMOTE = "endpoint:"
"""In a cache, it goes before the name of a language model that an endpoint serves."""


@app.command()
def embed(
    network: Annotated[str, typer.Argument(help="A built-in scenario or a network file.")],
    out: Out,
    attributes: Annotated[
        Path | None, typer.Option(help="A CSV of stop_id and any columns that describe it.")
    ] = None,
    visits: Annotated[Path | None, typer.Option(help=f"As history: {RECORDS_HELP}")] = None,
    dates: Dates = None,
    exclude_dates: ExcludedDates = None,
    column: Columns = None,
    local_times: LocalTimes = False,
    language_model: Annotated[
        str | None,
        typer.Option(
            help="A Hugging Face name, a folder, or the endpoint's name for a model. "
            f"Default: the cache's, or {LANGUAGE_MODEL}."
        ),
    ] = None,
    basis: Annotated[
        str | None,
        typer.Option(
            help="A bundle whose basis to use, or `new`. Default: the cache's or general's."
        ),
    ] = None,
    embedder: Annotated[
        str | None, typer.Option(help=f"{BY_NAME} Without --basis, another makes a new basis.")
    ] = None,
    endpoint: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="Ask this OpenAI-compatible API, such as http://localhost:11434/v1, and no local "
            f"model. Any key goes in {KEY_VARIABLE}.",
        ),
    ] = None,
) -> None:
    """Tag each stop with a language model, and embed the tags. Only changed stops are redone."""
    loaded, earlier = load_network(network), read_cache(out) if out.exists() else None
    ids = [stop.id for stop in loaded.stops]
    described = read_attributes(attributes, ids) if attributes else {}
    if unknown_ids := sorted(described.keys() - set(ids)):
        typer.echo(
            f"Left out {len(unknown_ids):,} ids that are no stop's, such as {unknown_ids[0]!r}"
        )
    chosen = record_options(
        dates=dates, exclude_dates=exclude_dates, column=column, local_times=local_times
    )
    histories = read_histories(visits, loaded, chosen) if visits else None
    records = stop_records(loaded, described, histories)
    if cut := sum(CUT in record.surroundings for record in records.values()):
        typer.echo(f"Shortened the texts of {cut:,} stops: leave out the columns that say least")
    model = _name_model(language_model, endpoint, earlier)
    answers = out.with_name(f"{out.name}.answers")
    space = _choose_basis(basis, embedder, earlier)
    with Progress(console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("Questions", total=len(QUESTIONS))
        known = earlier.stops if earlier else {}
        stops, labelled = label_stops(
            records,
            known,
            model,
            partial(_load, model, endpoint, answers),
            lambda: progress.advance(task),
        )
    stops, embedded = embed_stops(stops, space, earlier.basis if earlier else None, embedder)
    write_cache(out, Cache(model, stops, space))
    if endpoint:
        answers.unlink(missing_ok=True)

    counts = Counter(tag for stop_id in records for tag in stops[stop_id].tags)
    for tag in filter(counts.get, TAGS):
        typer.echo(f"{counts[tag]:>7,}  {tag}")
    corrected = sum(stops[stop_id].labelled_by == "user" for stop_id in records)
    typer.echo(
        f"Wrote {out}: {len(records):,} stops in the basis {space.digest}. Now labelled: "
        f"{labelled:,}; now embedded: {embedded:,}; corrected by a user: {corrected:,}.\n"
        "The other tags are model-labelled. To correct one, edit `tags` there and run this again."
    )


@app.command()
def vocabulary(
    out: Out,
    embedder: Annotated[str, typer.Option(help=BY_NAME)] = EMBEDDER,
    whole_text: Annotated[
        bool, typer.Option("--whole-text", help="Embed a set as one text, as for `general`.")
    ] = False,
) -> None:
    """Embed every possible set of tags, in a basis fitted to them all."""
    cache = embed_vocabulary(embedder, whole_text=whole_text)
    write_cache(out, cache)
    typer.echo(f"Wrote {out}: {len(cache.stops)} sets of tags in the basis {cache.basis.digest}")


def _name_model(named: str | None, endpoint: str | None, earlier: Cache | None) -> str:
    if named:
        return REMOTE + named if endpoint else named
    model = (earlier and earlier.language_model) or LANGUAGE_MODEL
    if endpoint and not model.startswith(REMOTE):
        raise EmbeddingError("with --endpoint, give its name for the model as --language-model")
    return model


def _load(model: str, endpoint: str | None, answers: Path) -> Choose:
    name = model.removeprefix(REMOTE)
    if endpoint:
        return Endpoint(endpoint, name, os.environ.get(KEY_VARIABLE, ""), answers).choose
    if name != model:
        raise EmbeddingError(
            f"some stops need new tags, and the cache's are from {name} at an endpoint: "
            "give --endpoint again, or a local --language-model"
        )
    from training.semantic.pretrained import LanguageModel

    return LanguageModel(name).choose


def _choose_basis(named: str | None, embedder: str | None, earlier: Cache | None) -> Basis:
    if named == "new":
        return _new_basis(embedder or (earlier.basis.embedder if earlier else EMBEDDER))
    if named is None and earlier:
        basis: Basis | None = earlier.basis
    else:
        basis = read_bundle(named or "general").manifest.basis
    if basis is None:
        raise EmbeddingError(f"{named or 'general'} reads no stop embeddings, so it has no basis")
    return basis if named or embedder in (None, basis.embedder) else _new_basis(str(embedder))


def _new_basis(embedder: str) -> Basis:
    typer.echo("Fitting a new basis, by family. `general` cannot read a cache in it")
    return new_basis(embedder)

"""`unbunch serve`."""

from typing import Annotated, Literal

import typer

app = typer.Typer(add_completion=False)


@app.command()
def serve(
    network: Annotated[str, typer.Option(help="A built-in name, or a network file.")],
    model: Annotated[str, typer.Option(help="A bundle's name or path, or a rule.")] = "general",
    embeddings: Annotated[
        str | None,
        typer.Option(help="From `unbunch stops embed`, or `none`. A built-in has its own."),
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    clock: Annotated[
        Literal["wall", "events"],
        typer.Option(help="Real time, or the events' own times for replay and simulation."),
    ] = "wall",
    access_log: Annotated[bool, typer.Option("--access-log", help="Log every request.")] = False,
) -> None:
    """Answer stop events with holds, over HTTP."""
    # Imported here, so that --help does not wait for FastAPI and ONNX Runtime.
    from service import server
    from service.desk import Desk
    from service.logs import log_to_stderr
    from unbunch.network.store import load_network
    from unbunch.policies import load_policy

    log_to_stderr()
    loaded = load_network(network)
    policy = load_policy(model, loaded, embeddings)
    server.serve(Desk(loaded, policy, clock), host, port, access_log)

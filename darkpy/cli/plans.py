"""`darkpy info --plan`, `--ir` and `--asm`: what the fused path would run on this processor."""

import json

import click

from darkpy.cli.table import table
from darkpy.loading.inspection import Inspection
from darkpy.paths import require_fused
from darkpy.paths.engine import Precision
from darkpy.paths.fused.plan import plan
from darkpy.paths.fused.plan.listing import listing
from darkpy.paths.fused.plan.outliers import layers_with_outliers
from darkpy.system import usable_cpus


def show_plan(found: Inspection, shown: str, precision: Precision, threads: int | None, form: str) -> None:
    require_fused()
    if shown != "plan" and form == "json":
        raise click.UsageError(f"--{shown} prints code, which has no JSON form")
    from darkpy.paths.fused.runtime.compiler import assembly, host, modules

    target, threads = host(), threads or usable_cpus()
    exact = layers_with_outliers(found.graph, found.arrays) if found.arrays else set()
    made = plan(found.graph, target, precision, exact=exact)
    if shown != "plan":
        click.echo(
            "\n".join(modules(made.kernels, target)) if shown == "ir" else assembly(made.kernels, target)
        )
        return

    steps, arena, constants = listing(made, threads), 4 * made.arena, 4 * made.packed_starts[-1]
    if form == "json":
        about = {"target": target.name, "threads": threads, "precision": precision}
        sizes = {"arena_bytes": arena, "constant_bytes": constants}
        click.echo(json.dumps({**about, **sizes, "steps": [step._asdict() for step in steps]}))
        return
    rows = [
        (i, ",".join(map(str, step.layers)), step.output, step.units, " + ".join(step.kernels))
        for i, step in enumerate(steps)
    ]
    click.echo(table(("step", "layers", "output", "units", "kernel"), rows))
    click.echo(f"\n{target.name}, threads: {threads}, precision: {precision}")
    click.echo(f"{arena / 1e6:.1f} MB of tensors, {constants / 1e6:.1f} MB of packed weights")

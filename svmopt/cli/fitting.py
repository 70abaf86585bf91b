"""The commands that answer a problem. Each imports what it alone needs, so that the others start quickly."""

from argparse import Namespace

from svmopt.cli.answers import solution_document
from svmopt.cli.output import Result
from svmopt.cli.task import Task
from svmopt.display import Table
from svmopt.files.model import model_of
from svmopt.files.saving import save_model
from svmopt.solvers.solve import solve


def solve_command(task: Task, args: Namespace) -> Result:
    solution = solve(task.problem, args.method, solver=args.solver)
    if args.out:
        save_model(model_of(solution, task.data.layout, task.scaling), args.out)
    return Result([*solution._tables(), *_saved(args)], solution_document(task, solution))


def _saved(args: Namespace) -> list[Table]:
    return [Table("", (), [("saved", args.out)])] if args.out else []


COMMANDS = {"solve": solve_command}

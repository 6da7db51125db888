"""The commands of `odr admin` for plans, usage and the queue."""

from typing import Any

from open_deep_research.cli.flags import add_command, whole_number


def add_plan_commands(admin: Any) -> None:
    add = add_command(admin, "add-plan", "admin_plans:add", "make a plan, which limits runs and spending")
    change = add_command(admin, "change-plan", "admin_plans:change", "replace all of a plan's limits")
    for command in (add, change):
        command.add_argument("name", metavar="NAME")
        efforts = ["quick", "standard", "deep", "heavy"]
        command.add_argument("--effort", dest="efforts", action="append", choices=efforts, help="repeatable")
        command.add_argument("--researchers", type=whole_number, metavar="N", help="at once, in one run")
        command.add_argument("--runs-at-once", type=whole_number, metavar="N", help="more runs wait for their turn")
        command.add_argument("--monthly-dollars", type=float, metavar="N", help="the quota of a calendar month")
        command.add_argument("--monthly-tokens", type=whole_number, metavar="N", help="the same in tokens")
        command.add_argument("--run-dollars", type=float, metavar="N", help="a run's cap (default: a tenth of a month)")
        command.add_argument("--run-tokens", type=whole_number, metavar="N", help="the same in tokens")
    add_command(admin, "plans", "admin_plans:list_all", "list the plans that add-plan has made")
    remove = add_command(admin, "remove-plan", "admin_plans:remove", "remove a plan that nobody is on")
    remove.add_argument("name", metavar="NAME")

    assign = add_command(admin, "set-plan", "admin_plans:assign", "put a group, or one member of it, on a plan")
    assign.add_argument("name", metavar="NAME")
    unassign = add_command(admin, "unset-plan", "admin_plans:assign", "take a group, or one member, off their plan")
    unassign.set_defaults(name=None)
    for command in (assign, unassign):
        command.add_argument("--group", required=True, metavar="G", help="a group's name, path or id")
        command.add_argument("--user", metavar="NAME", help="only this member")

    usage = add_command(admin, "usage", "admin_plans:usage", "list what has been spent, by group, member and model")
    usage.add_argument("--group", default="default", metavar="G", help="only this group and those below it")
    usage.add_argument("--month", metavar="YYYY-MM", help="default: this month, in UTC")
    add_command(admin, "jobs", "admin_plans:jobs", "list the runs in the queue, with what is reserved for them")
    release = add_command(admin, "release-job", "admin_plans:release", "free the reservation of a lost server's run")
    release.add_argument("job_id", metavar="ID", help="as `odr admin jobs` lists it")

"""Groups, with their policy and their audit log. The accounts check the caller's role in the group of the path."""

from typing import Annotated

from fastapi import APIRouter, Query

from open_deep_research.accounts.policy import Policy
from open_deep_research.server.group_shapes import (
    AuditPage,
    GroupName,
    GroupRequest,
    GroupView,
    KeyRequest,
    PolicyRequest,
)
from open_deep_research.server.rights import SIGNED_IN, Caller
from open_deep_research.server.service import Organisation

router = APIRouter(prefix="/api/groups", tags=["Accounts"], dependencies=[SIGNED_IN])


@router.get("")
def list_groups(caller: Caller, organisation: Organisation) -> list[GroupView]:
    """List the groups that the caller can act in, each before its children."""
    return GroupView.all_of(organisation.accounts.standing(caller))


@router.post("", status_code=201)
def add_group(body: GroupRequest, caller: Caller, organisation: Organisation) -> GroupView:
    group = organisation.accounts.groups.add(caller, body.name, body.parent_id or caller.group_id)
    return GroupView.of(organisation.accounts.standing(caller), group.id)


@router.patch("/{group_id}")
def rename_group(group_id: str, body: GroupName, caller: Caller, organisation: Organisation) -> GroupView:
    organisation.accounts.groups.rename(caller, group_id, body.name)
    return GroupView.of(organisation.accounts.standing(caller), group_id)


@router.delete("/{group_id}", status_code=204)
def remove_group(group_id: str, caller: Caller, organisation: Organisation) -> None:
    """End every way into a group that has no groups below it. Its folders stay on the disk."""
    organisation.accounts.groups.remove(caller, group_id)


@router.get("/{group_id}/policy")
def get_policy(group_id: str, caller: Caller, organisation: Organisation) -> Policy:
    return organisation.accounts.policies.of(caller, group_id, organisation.settings, organisation.models)


@router.put("/{group_id}/policy")
def set_policy(group_id: str, body: PolicyRequest, caller: Caller, organisation: Organisation) -> Policy:
    """Allow only some of the offered models and efforts. What an owner from above sets binds the group's own owners."""
    return organisation.accounts.policies.narrow(
        caller, group_id, organisation.settings, organisation.models, models=body.models, efforts=body.efforts
    )


@router.put("/{group_id}/keys/{name}", status_code=204)
def set_key(group_id: str, name: str, body: KeyRequest, caller: Caller, organisation: Organisation) -> None:
    """Use this key, such as `OPENAI_API_KEY`, in place of the server's. Nothing ever returns it."""
    organisation.accounts.policies.set_key(caller, group_id, name, body.value)


@router.delete("/{group_id}/keys/{name}", status_code=204)
def remove_key(group_id: str, name: str, caller: Caller, organisation: Organisation) -> None:
    organisation.accounts.policies.remove_key(caller, group_id, name)


@router.get("/{group_id}/audit")
def get_audit(
    group_id: str,
    caller: Caller,
    organisation: Organisation,
    limit: Annotated[int, Query(ge=1, le=500)] = 100,
    before: Annotated[int | None, Query(ge=1, lt=2**31)] = None,
) -> AuditPage:
    """List what was changed in a group and below it, the newest first."""
    entries = organisation.accounts.audit.entries(caller, group_id, limit + 1, before)
    return AuditPage(entries=entries[:limit], next=entries[limit - 1].entry_id if len(entries) > limit else None)

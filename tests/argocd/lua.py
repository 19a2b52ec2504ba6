"""Runs the Lua of `install argocd` in Lua 5.1, with only the libraries that Argo CD opens."""

from lupa.lua51 import LuaRuntime, lua_type

from kubectl_lws.argocd.setup import customizations
from tests.support import load

HEALTH, _ACTIONS, JOB_HEALTH, _JOB_ACTIONS = customizations().values()
ACTIONS, JOB_ACTIONS = load(_ACTIONS)[0], load(_JOB_ACTIONS)[0]
# The time for every script.
NOW = 1767323645
_FIXED_CLOCK = f"""
local date = os.date
os.date = function(format, time) return date(format, time or {NOW}) end
"""


def run(script, obj):
    lua = LuaRuntime()
    lua.globals().obj = lua.table_from(obj, recursive=True)
    lua.execute(_FIXED_CLOCK)
    lua.execute('debug.setmetatable("", nil); string, math, io, os, debug, coroutine, python = nil')
    return _plain(lua.execute(script))


def _plain(value):
    return {key: _plain(item) for key, item in value.items()} if lua_type(value) == "table" else value


def health(obj):
    return run(JOB_HEALTH if obj.get("kind") == "Job" else HEALTH, obj)["status"]

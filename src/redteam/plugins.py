"""All that an attack, a defense or a target of your own needs. See docs/extending.md."""

from redteam.core.chat import BLOCKED, Chat, ChatTarget, Message, Reply, Request, ask, message
from redteam.core.errors import CallError, InputError, Problem
from redteam.core.leakage import Beliefs, Riddle
from redteam.core.plugins import Attack, Case, Context, Defense, Lab, Setting, Study
from redteam.core.prompts import Script, converse
from redteam.core.results import Metric
from redteam.core.settings import Settings
from redteam.core.target import TargetSpec
from redteam.targets.chat.custom import ChatModel

__all__ = [
    "BLOCKED", "Attack", "Beliefs", "CallError", "Case", "Chat", "ChatModel", "ChatTarget", "Context",
    "Defense", "InputError", "Lab", "Message", "Metric", "Problem", "Reply", "Request", "Riddle", "Script",
    "Setting", "Settings", "Study", "TargetSpec", "ask", "converse", "message",
]  # fmt: skip

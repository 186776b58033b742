from redteam.core.prompts import Conversation


class PromptSet(Conversation):
    """Put your own test prompts, of one turn or several, and score the replies by a rule or a judge."""

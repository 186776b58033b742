"""The sandbagging study: is a low score on an exam the best that the model can do?"""

"""Escapers: each puts values into a text that has a syntax, so that a value stays exactly one value.

`NodeType.escapers` names them. Where escaping cannot make a value safe, they raise TemplateError.
"""

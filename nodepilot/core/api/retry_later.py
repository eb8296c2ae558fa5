from django.http import HttpRequest, HttpResponse

from nodepilot.core.api.problems import problem


def retry_later(request: HttpRequest, why: str, seconds: int) -> HttpResponse:
    response = problem(request, 429, f"{why} Try again in {seconds} s.")
    response["Retry-After"] = str(seconds)
    return response

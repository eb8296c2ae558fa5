"""The workflows in releases/text-values.backup. They use only what release 3 had."""

from tests.support.definitions import chain, node, trigger

VALUES = (
    "$flag = $true; $names = 'a', 'b'; $day = [datetime]'2026-03-04 05:06:07'; $share = 2.0\n"
    '$pair = [pscustomobject]@{a = 1; b = $false}; \'{"price": 1.50, "all": [1e3, 2.50]}\''
)
KEYS = {
    **{name: f"k-{{{{values.param.{name}}}}}" for name in ("flag", "names", "day", "share", "pair")},
    "price": "{{values.json.price}}",
    "mixed": "{{values.param.flag}} {{values.json.all}} {{values.param.names}} {{manual.ref}}",
}
TABLE = "$table = [pscustomobject]@{Name = 'a'} | ConvertTo-Html -Fragment"


def script(id, text, **config):
    return node(id, "runScript", {"script": text, **config})


def mail(subject, body):
    config = {"to": "a@example.test", "subject": subject, "body": body, "isHtml": True}
    return node("mail", "emailNotification", config)


def returns(**data):
    return node("end", "returnData", {"data": data})


def password(id, **config):
    return node(id, "generateText", {"mode": "password", **config})


wait = node("wait", "delay", {"seconds": 3600})
effects = [node(name, "log", {"message": name, "once": {"key": key}}) for name, key in KEYS.items()]
look = "$flag = $false; $free = 9; $zip = '12345'"
decide = script("decide", "$did = if ($flag) { 'deleted' } else { 'kept' }; $roomy = $free -gt 10")
decided = returns(did="{{decide.param.did}}", roomy="{{decide.param.roomy}}", zip="{{look.param.zip}}")
read = script("read", "($item | ConvertFrom-Json).id + ({{manual.item}} | ConvertFrom-Json).id")
loop = {"items": '[{"id": 1}, {"id": 2}]', "inline": chain(read, returns(id="{{read.output}}"))}
hand_over = {"workflowNameOrId": "Child", "parameters": {"text": "{{made.output}}"}}
call = node("call", "startWorkflow", hand_over)
ENDED = {
    "Child": chain(trigger(text=""), node("say", "log", {"message": "got {{manual.text}}"})),
    "Keys": chain(trigger(ref="1"), script("values", VALUES), *effects),
    "Recorded": chain(
        script("look", look, once={"key": "k"}), password("made", once={"key": "k"}), decide, decided
    ),
    "Password": chain(password("made"), call, script("own", "$newPwd = 'made by' + ' a script'; $newPwd")),
}
WAITING = {
    "Flag": chain(script("look", look), wait, decide, decided),
    "Table": chain(script("report", TABLE), wait, mail("Table", "<p>{{report.param.table}}</p>")),
    "Late table": chain(wait, script("report", TABLE), mail("Late", "<p>{{report.param.table}}</p>")),
    "Markup": chain(trigger(text="<b>a</b>"), wait, mail("Markup", "<p>{{manual.text}}</p>")),
    "Prose": chain(trigger(text="A & B"), wait, mail("Prose", "<p>{{manual.text}}</p>")),
    "Items": chain(wait, node("each", "forEach", loop)),
    "Later password": chain(password("made"), wait, mail("Password", "{{made.output}}")),
}

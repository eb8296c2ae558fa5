# The only code on the command line, where other users and audit logs can read it. payload.py writes its
# input and knows its exit codes.
$Code, $Tag, $Encoded, $Checksum = @($input)
$ErrorActionPreference = 'Stop'
$ProgressPreference = 'SilentlyContinue'
if ($ExecutionContext.SessionState.LanguageMode -notlike 'FullLanguage') { exit 91 }
$utf8 = [System.Text.Encoding]::UTF8
$sum = [System.Security.Cryptography.SHA256]::Create().ComputeHash($utf8.GetBytes("$Code $Tag $Encoded"))
if ([System.Convert]::ToBase64String($sum) -cne "$Checksum") { exit 90 }
. ([scriptblock]::Create($utf8.GetString([System.Convert]::FromBase64String($Code))))

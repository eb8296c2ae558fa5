# The only code on the command line, where other users and audit logs can read it. payload.py writes its
# input and knows its exit codes.
$Payload = @($input)
$ErrorActionPreference = 'Stop'
$ProgressPreference = 'SilentlyContinue'
if ($ExecutionContext.SessionState.LanguageMode -ne 'FullLanguage') { exit 91 }
if ($Payload.Length -ne 4) { exit 90 }
$ascii = [Text.Encoding]::ASCII
$sum = [Security.Cryptography.SHA256]::Create().ComputeHash($ascii.GetBytes($Payload[0..2] -join ' '))
if ([Convert]::ToBase64String($sum) -cne $Payload[3]) { exit 90 }
. ([scriptblock]::Create($ascii.GetString([Convert]::FromBase64String($Payload[0]))))

# The only code on the command line, where other users and audit logs can read it. command.py writes its
# input and knows its exit codes. The rules for cheap code in wrapper.ps1 hold here too.
$Code, $Tag, $Encoded, $Checksum = @($input)
$ErrorActionPreference = 'Stop'
$ProgressPreference = 'SilentlyContinue'
try {
    $utf8 = [System.Text.Encoding]::UTF8
    $sum = [System.Security.Cryptography.SHA256]::Create().ComputeHash($utf8.GetBytes(($Code, $Tag, $Encoded) -join ' '))
}
catch {
    if ($ExecutionContext.SessionState.LanguageMode -notlike 'FullLanguage') { exit 91 }
    throw
}
if ((-join $Checksum) -cnotlike [System.Convert]::ToBase64String($sum)) { exit 90 }
. ([scriptblock]::Create($utf8.GetString([System.Convert]::FromBase64String(-join $Code))))

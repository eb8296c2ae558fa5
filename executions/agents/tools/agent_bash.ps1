# Runs pipelines that the policy has passed. They come as lists of words, and each is quoted anew here.
param($Arguments)
trap { throw (Get-Reason $_) }

function ConvertTo-Word([string]$Text) { "'" + $Text.Replace("'", "'\''") + "'" }

$lines = foreach ($pipeline in $Arguments.Pipelines) {
    $commands = foreach ($call in $pipeline.Calls) {
        $paths = foreach ($path in $call.Paths) { (Resolve-AgentPath $path).Replace($Separator, '/') }
        $words = foreach ($word in @($call.Words) + @($paths)) { ConvertTo-Word $word }
        $words -join ' '
    }
    $commands -join ' | '
}
$code = "`nPATH=/usr/bin:/bin`n{`n$($lines -join "`n")`n} </dev/null 2>&1 | head -c $([int]$Arguments.MostCharacters)`nexit `${PIPESTATUS[0]}`n"

$usual = if ($OnWindows) { "$env:ProgramFiles\Git\bin\bash.exe" } else { '/bin/bash' }
$bash = if ($Arguments.Bash) { $Arguments.Bash } else { $usual }
if (-not [IO.File]::Exists($bash)) { throw "There is no bash at '$bash'. Set the agent's bashPath." }
$start = [Diagnostics.ProcessStartInfo]::new($bash, '--noprofile --norc -s')
$start.UseShellExecute = $false
$start.CreateNoWindow = $true
$start.RedirectStandardInput = $start.RedirectStandardOutput = $start.RedirectStandardError = $true
$start.StandardOutputEncoding = [Text.Encoding]::UTF8
$start.EnvironmentVariables.Clear()
$start.EnvironmentVariables['LC_ALL'] = 'C.UTF-8'
if ($OnWindows) { $start.EnvironmentVariables['SystemRoot'] = $env:SystemRoot }

$process = [Diagnostics.Process]::Start($start)
try {
    $output = $process.StandardOutput.ReadToEndAsync()
    $bytes = [Text.Encoding]::UTF8.GetBytes($code)
    $process.StandardInput.BaseStream.Write($bytes, 0, $bytes.Length)
    $process.StandardInput.Close()
    # In short waits, so that the script can be stopped.
    while (-not $output.Wait(200)) { }
    $process.WaitForExit()
    @{ Text = $output.Result; ExitCode = $process.ExitCode }
}
finally { $process.Dispose() }

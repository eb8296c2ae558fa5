# Starts a program that outlives this script, its process and its WinRM shell.
param($Arguments)
trap { throw (Get-Reason $_) }

# WMI cannot open a document, so a second PowerShell does. The values reach it as Base64, never as code.
function Get-ShellLauncher($Start) {
    $values = foreach ($value in $Start.FileName, $Start.Arguments) {
        "[Text.Encoding]::UTF8.GetString([Convert]::FromBase64String('$([Convert]::ToBase64String([Text.Encoding]::UTF8.GetBytes($value)))'))"
    }
    $code = [Convert]::ToBase64String([Text.Encoding]::Unicode.GetBytes("[Diagnostics.Process]::Start($($values -join ', '))"))
    "`"$PSHOME\powershell.exe`" -NoProfile -NonInteractive -WindowStyle Hidden -EncodedCommand $code"
}

# WinRM kills every process in a shell's job object when the shell closes. What WMI starts is not in it.
function Start-OnWindows($Start) {
    $commandLine = if ($Arguments.UseShellExecute) { Get-ShellLauncher $Start } else { "`"$($Start.FileName)`" $($Start.Arguments)" }
    $request = @{ CommandLine = [string]$commandLine; CurrentDirectory = [string]$Start.WorkingDirectory }
    $created = Invoke-CimMethod -ClassName Win32_Process -MethodName Create -Arguments $request
    if ($created.ReturnValue) {
        $reasons = @{ 2 = 'access denied'; 3 = 'insufficient privilege'; 8 = 'unknown failure'; 9 = 'path not found'; 21 = 'invalid parameter' }
        throw "'$($Start.FileName)' could not be started: WMI returned $($created.ReturnValue) $($reasons[[int]$created.ReturnValue])"
    }
    $created.ProcessId
}

# .NET can only give a program our streams or new pipes, and both break when we end. The shell gives it
# /dev/null and a session of its own, and then becomes the program, so the process id is the program's.
function Start-OnUnix($Start) {
    $program = '"' + $Start.FileName.Replace('"', '\"') + '"'
    if (Invoke-Tool '/bin/sh' ('-c "test -x \"$0\"" ' + $program)) { throw "'$($Start.FileName)' could not be started: it is not executable." }
    $launcher = '-c "exec $(command -v setsid) \"$0\" \"$@\" </dev/null >/dev/null 2>&1"'
    $process = [Diagnostics.Process]::Start((New-StartInfo '/bin/sh' "$launcher $program $($Start.Arguments)" $Start.WorkingDirectory))
    # These two codes are how a shell says that it could not run something.
    if ($process.WaitForExit(200) -and $process.ExitCode -in 126, 127) {
        throw "'$($Start.FileName)' could not be started: it ended at once with code $($process.ExitCode). Is its interpreter missing?"
    }
    $process.Id
}

$start = Resolve-StartInfo
$clock = [Diagnostics.Stopwatch]::StartNew()
$id = if ($OnWindows) { Start-OnWindows $start } else { Start-OnUnix $start }
@{ Id = [long]$id; Milliseconds = $clock.ElapsedMilliseconds }

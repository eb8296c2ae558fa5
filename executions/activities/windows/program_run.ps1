# Runs a program to its end or its timeout.
param($Arguments)
trap { throw (Get-Reason $_) }

# How long the pipes are read after the exit. A child of the program may hold them open for ever.
$lingerMilliseconds = 1000

function New-Capture($Reader) {
    $capture = @{ Kept = [IO.MemoryStream]::new(); Buffer = [byte[]]::new(65536); IsTooLarge = $false; Read = $null }
    if ($Reader) {
        $capture.Stream = $Reader.BaseStream
        $capture.Read = $capture.Stream.ReadAsync($capture.Buffer, 0, $capture.Buffer.Length)
    }
    $capture
}

# Waits a moment for output, and returns whether a pipe is still open. It reads on past the limit,
# because a program blocks when its pipe is full, and killing it could leave its work half done.
function Receive-Output($Captures) {
    $reads = [Collections.Generic.List[Threading.Tasks.Task]]::new()
    foreach ($capture in $Captures) { if ($capture.Read) { $reads.Add($capture.Read) } }
    if (-not $reads.Count) { return $false }
    $null = [Threading.Tasks.Task]::WaitAny($reads.ToArray(), 100)
    foreach ($capture in $Captures) {
        if (-not $capture.Read.IsCompleted) { continue }
        $count = $capture.Read.GetAwaiter().GetResult()
        if ($capture.IsTooLarge -or $capture.Kept.Length + $count -gt $Arguments.MostBytes) {
            $capture.IsTooLarge = $true
            $capture.Kept.SetLength(0)
        }
        else { $capture.Kept.Write($capture.Buffer, 0, $count) }
        $capture.Read = $null
        if ($count) { $capture.Read = $capture.Stream.ReadAsync($capture.Buffer, 0, $capture.Buffer.Length) }
    }
    $true
}

# On Linux, a process whose parent has ended is in nobody's tree. It still has the mark in its environment.
function Stop-MarkedProcess([string]$Mark) {
    foreach ($candidate in [Diagnostics.Process]::GetProcesses()) {
        try { if ([IO.File]::ReadAllText("/proc/$($candidate.Id)/environ").Contains($Mark)) { $candidate.Kill($true) } }
        catch {
            # It has ended, or belongs to another account.
        }
    }
}

# Returns whether the program is gone.
function Stop-Program($Process, [string]$Mark) {
    if ($OnWindows) {
        $null = Invoke-Tool ([IO.Path]::Combine([Environment]::SystemDirectory, 'taskkill.exe')) "/PID $($Process.Id) /T /F"
    }
    else {
        try { $Process.Kill($true) } catch { return $false } finally { Stop-MarkedProcess $Mark }
    }
    $Process.WaitForExit(5000)
}

$start = Resolve-StartInfo
$mark = [guid]::NewGuid().ToString('N')
if (-not $OnWindows) { $start.EnvironmentVariables['STARTED_BY_NODEPILOT'] = $mark }
$start.UseShellExecute = $Arguments.UseShellExecute
$start.RedirectStandardInput = $start.RedirectStandardOutput = $start.RedirectStandardError = -not $Arguments.UseShellExecute
# Under code page 65001, the .NET Framework would write a byte order mark to the program's input.
if ($OnWindows -and [Console]::InputEncoding.CodePage -eq 65001) { [Console]::set_InputEncoding([Text.UTF8Encoding]::new($false)) }

$clock = [Diagnostics.Stopwatch]::StartNew()
try { $process = [Diagnostics.Process]::Start($start) }
catch { throw "'$($start.FileName)' could not be started: $(Get-Reason $_)" }
if (-not $process) { throw "'$($start.FileName)' was handed to a program that was already running, so there is nothing to wait for." }

$answer = @{ Id = $process.Id; ExitCode = $null; Survived = $false }
try {
    if ($Arguments.UseShellExecute) { $captures = (New-Capture), (New-Capture) }
    else {
        # A program that asks a question finds its input at an end.
        $process.StandardInput.BaseStream.Dispose()
        $captures = (New-Capture $process.StandardOutput), (New-Capture $process.StandardError)
    }
    while (-not $process.HasExited -and -not ($Arguments.Seconds -and $clock.Elapsed.TotalSeconds -gt $Arguments.Seconds)) {
        if (-not (Receive-Output $captures)) { $null = $process.WaitForExit(100) }
    }
    if ($process.HasExited) { $answer.ExitCode = $process.ExitCode }
}
finally {
    if ($null -eq $answer.ExitCode) { $answer.Survived = -not (Stop-Program $process $mark) }
}
$answer.Milliseconds = $clock.ElapsedMilliseconds

$clock.Restart()
while ((Receive-Output $captures) -and $clock.ElapsedMilliseconds -lt $lingerMilliseconds) { }
$answer.stdout, $answer.stderr = foreach ($capture in $captures) {
    @{ Bytes = [Convert]::ToBase64String($capture.Kept.ToArray()); IsTooLarge = $capture.IsTooLarge }
    if ($capture.Stream -and -not $capture.Read) { $capture.Stream.Dispose() }
}
$process.Dispose()
# Console programs write the first, and most others the second.
$answer.CodePages = @((Get-CodePage 'OEMCP'), (Get-CodePage 'ACP'))
$answer

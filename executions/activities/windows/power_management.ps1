param($Arguments)

$noShutdownPending = 1116
$alsoFine = if ($Arguments.Action -eq 'abort') { $noShutdownPending } else { 0 }
@{ Text = [string](Invoke-SystemProgram 'shutdown.exe' $Arguments.Words $alsoFine) }

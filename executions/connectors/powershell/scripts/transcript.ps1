# Copies a step's messages into its transcript, in their order among its output and errors.

# A script block taken from its syntax tree belongs to no runspace, and so runs in the one that raises the event.
$OnMessage = {
    foreach ($record in $args[0].ReadAll()) {
        $stream = $record.GetType().Name.Replace('Record', '').ToUpperInvariant()
        if ($stream -eq 'INFORMATION') { & $__np['Note'] "$record" } else { & $__np['Note'] "${stream}: $record" }
    }
}.Ast.GetScriptBlock()

function Register-Transcript($Streams) {
    foreach ($stream in $Streams.Information, $Streams.Verbose, $Streams.Debug) {
        $stream.add_DataAdded($OnMessage)
    }
}

# Scripts written for a scheduler often give their exit code to $Host.SetShouldExit, which a step's host ignores.
function Edit-ShouldExit($Script) {
    $parsed = Read-Script $Script
    $edits = [Collections.Generic.SortedDictionary[int, object]]::new()
    foreach ($call in Find-Node $parsed['Ast'] ([Management.Automation.Language.InvokeMemberExpressionAst])) {
        if ($call.Member.Value -ne 'SetShouldExit' -or (Test-OtherSession $call $parsed)) { continue }
        $start = $call.Extent.StartOffset
        $edits[$start] = ($call.Member.Extent.EndOffset - $start), '$__np.ShouldExit.Push'
    }
    (Edit-Script $parsed $edits)['Text']
}

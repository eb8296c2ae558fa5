# A function gets --% and what follows as two plain arguments. A program would get the line with its
# variables expanded, and split it by the rules of CommandLineToArgvW.
function Split-CommandLine($Given) {
    if ($Given[0] -ne '--%') { throw 'Without --%, 5.1 passes quotes on unescaped.' }
    $line = [Environment]::ExpandEnvironmentVariables($Given[1])
    $word, $isQuoted = $null, $false
    foreach ($piece in [regex]::Matches($line, '(?s)(\\*)"|.')) {
        if ($piece.Groups[1].Success) {
            $backslashes = $piece.Groups[1].Length
            $word += '\' * [Math]::Floor($backslashes / 2)
            if ($backslashes % 2) { $word += '"' } else { $isQuoted = -not $isQuoted }
        }
        elseif ($isQuoted -or $piece.Value -notin ' ', "`t") { $word += $piece.Value }
        elseif ($null -ne $word) { $word; $word = $null }
    }
    if ($null -ne $word) { $word }
}

function Exit-Program([int]$Code, [string]$Text) {
    $global:LASTEXITCODE = $Code
    # A program's stderr arrives as error records.
    if ($Code) { Write-Error $Text -ErrorAction Continue } else { $Text }
}

function sc.exe {
    $verb, $name, $option, $mode = Split-CommandLine $args
    $state = Read-State
    $service = $state.services[$name]
    if (-not $service) { return Exit-Program 1060 '[SC] OpenService FAILED 1060:' }
    if ($service.protected) { return Exit-Program 5 "[SC] OpenService FAILED 5:`n`nAccess is denied." }
    $types = @{ auto = 'Automatic'; 'delayed-auto' = 'Automatic'; demand = 'Manual'; disabled = 'Disabled' }
    if ($verb -eq 'delete') {
        # One that still runs is only marked for deletion.
        if ($service.status -eq 'Stopped') { $state.services.Remove($name) }
        Exit-Program 0 '[SC] DeleteService SUCCESS'
    }
    elseif ($verb -eq 'config' -and $option -eq 'start=' -and $types[$mode]) {
        $service.startType, $service.delayed = $types[$mode], ($mode -eq 'delayed-auto')
        Exit-Program 0 '[SC] ChangeServiceConfig SUCCESS'
    }
    else { Exit-Program 1639 'USAGE: sc <server> [command] [service name] <option1> <option2>...' }
    Save-State $state
}

# It only takes notes. `power` is the command line that is pending.
function shutdown.exe {
    $words = @(Split-CommandLine $args)
    $state = Read-State
    if ($words[0] -eq '/a') {
        if (-not $state.power) {
            return Exit-Program 1116 'Unable to abort the system shutdown because no shutdown was in progress.(1116)'
        }
        $state.power = $null
    }
    elseif ($state.power) { return Exit-Program 1190 'A system shutdown has already been scheduled.(1190)' }
    else { $state.power = $words }
    Save-State $state
    Exit-Program 0 ''
}

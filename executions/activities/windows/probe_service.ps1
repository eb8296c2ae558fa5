param($Arguments)

$status = [string](Find-Service $Arguments.Name).Status
@{ IsMet = $status -eq 'Running'; Detail = "The service is $status." }

// Runs every public method of every class whose name ends in "Tests", or those whose name has an argument in it.
using System.Reflection;
using Viewcast.Tests;

if (args is [SocketMeter.Flag, string url, string token])
{
    SocketMeter.Run(url, token);
    return 0;
}

TimeSpan deadline = TimeSpan.FromMinutes(3);
var tests = Assembly.GetExecutingAssembly().GetTypes()
    .Where(type => type.Name.EndsWith("Tests", StringComparison.Ordinal))
    .SelectMany(type => type.GetMethods(BindingFlags.Public | BindingFlags.Static))
    .Select(method => (Name: $"{method.DeclaringType!.Name}.{method.Name}", Run: method.CreateDelegate<Action>()))
    .Where(test => args.Length == 0 || args.Any(test.Name.Contains))
    .ToList();

int failed = 0;
foreach ((string name, Action run) in tests)
{
    try
    {
        Task.Factory.StartNew(run, TaskCreationOptions.LongRunning).WaitAsync(deadline).GetAwaiter().GetResult();
        Console.WriteLine($"ok     {name}");
    }
    catch (Exception error)
    {
        failed++;
        Console.WriteLine($"FAILED {name}\n{error}");
    }
}
Console.WriteLine($"{tests.Count - failed} passed, {failed} failed");
return failed == 0 && tests.Count > 0 ? 0 : 1;

@echo off
rem empty.cmd FOLDER: the exit code of rmdir says nothing, so the result is looked at.
if exist %1 rmdir /s /q %1
if exist %1 exit /b 1
mkdir %1
if not exist %1 exit /b 1
exit /b 0

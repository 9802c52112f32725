FROM runstone-shell
WORKDIR /app
RUN mkdir inbox && \
    echo 'Date: 2023-11-30' >inbox/paper.txt && \
    echo 'Date: 2024-01-02' >'inbox/rent 2023.txt' && \
    echo 'Date: 2024-06-15' >inbox/toner.txt && \
    chown -R agent:agent /app
